#include "debug/quantized/float_model.h"

#include <string.h>

typedef const tap_port *port_getter(const tap_model *model, size_t index);

static bool shapes_agree(const tap_shape *a, const tap_shape *b) {
    bool agree = a->rank < 0 || b->rank < 0 || a->rank == b->rank;
    for (int axis = 0; agree && axis < a->rank && axis < b->rank; axis++) {
        agree = a->dims[axis] < 0 || b->dims[axis] < 0 || a->dims[axis] == b->dims[axis];
    }
    return agree;
}

static const tap_port *find_port(const tap_model *model, port_getter *get, const char *name) {
    size_t at = 0;
    while (get(model, at) && strcmp(get(model, at)->name, name) != 0) {
        at++;
    }
    return get(model, at);
}

static tap_status check_twins(const char *role, const tap_port *port, const tap_port *original) {
    const bool types_agree = port->dtype == original->dtype || !port->dtype || !original->dtype;
    TAP_REQUIRE(types_agree && shapes_agree(&port->shape, &original->shape),
                "%s '%s' is %s %s, but %s %s in the float model", role, port->name,
                tap_dtype_name(port->dtype), tap_shape_text(&port->shape).chars,
                tap_dtype_name(original->dtype), tap_shape_text(&original->shape).chars);
    return NULL;
}

static tap_status check_inputs(const tap_model *model, const tap_model *original) {
    for (size_t i = 0; i < tap_model_input_count(model); i++) {
        const tap_port *port = tap_model_input(model, i);
        const tap_port *twin = find_port(original, tap_model_input, port->name);
        TAP_REQUIRE(twin || port->default_value, "the float model has no input '%s'", port->name);
        TAP_TRY(twin ? check_twins("input", port, twin) : NULL);
    }
    for (size_t i = 0; i < tap_model_input_count(original); i++) {
        const tap_port *port = tap_model_input(original, i);
        TAP_REQUIRE(port->default_value || find_port(model, tap_model_input, port->name),
                    "only the float model has input '%s'", port->name);
    }
    return NULL;
}

// A quantiser may rename an output, which then goes by its place.
static tap_status check_outputs(const tap_model *model, const tap_model *original) {
    const size_t count = tap_model_output_count(original);
    TAP_REQUIRE(count == tap_model_output_count(model),
                "the count of outputs is %zu, but %zu in the float model",
                tap_model_output_count(model), count);
    for (size_t i = 0; i < count; i++) {
        const tap_port *port = tap_model_output(original, i);
        const tap_port *named = find_port(model, tap_model_output, port->name);
        const tap_port *placed = tap_model_output(model, i);
        TAP_REQUIRE(named || !find_port(original, tap_model_output, placed->name),
                    "only the float model has output '%s'", port->name);
        TAP_TRY(check_twins("output", named ? named : placed, port));
    }
    return NULL;
}

static tap_status check_interface(const tap_model *model, const tap_model *original) {
    TAP_REQUIRE(!tap_model_compilation(original), "this one is a compiled file");
    TAP_TRY(check_inputs(model, original));
    return check_outputs(model, original);
}

tap_status tap_check_float_model(const tap_model *model, const tap_model *original) {
    TAP_TRY_IN(check_interface(model, original),
               "give as the float model the one that the quantised model was made from");
    return NULL;
}
