#include "session/shapes.h"

#include <string.h>

tap_status tap_check_input_type(const tap_port *port, tap_dtype dtype) {
    TAP_REQUIRE(!port->dtype || dtype == port->dtype,
                "input '%s' is %s but the model takes %s; convert it", port->name,
                tap_dtype_name(dtype), tap_dtype_name(port->dtype));
    return NULL;
}

tap_status tap_check_input_shape(const tap_port *port, bool is_resizable, const tap_shape *shape) {
    bool fits = port->shape.rank < is_resizable || port->shape.rank == shape->rank;
    for (int axis = 0; fits && !is_resizable && axis < port->shape.rank; axis++) {
        fits = port->shape.dims[axis] < 0 || port->shape.dims[axis] == shape->dims[axis];
    }
    TAP_REQUIRE(fits, "input '%s' has shape %s but the model takes %s; reshape or resize it",
                port->name, tap_shape_text(shape).chars, tap_shape_text(&port->shape).chars);
    return NULL;
}

const char *tap_shapes_text(tap_arena *arena, const tap_shape *shapes, size_t count) {
    const char *text = "";
    for (size_t i = 0; text && i < count; i++) {
        text =
            tap_arena_format(arena, "%s%s%s", text, i ? "_" : "", tap_shape_text(&shapes[i]).chars);
    }
    return text ? text : "?";
}

static bool has_shapes(const tap_compilation *file, size_t set, const tap_tensor *const *inputs,
                       size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (!tap_shape_equal(&file->shapes[set * count + i], &inputs[i]->shape)) {
            return false;
        }
    }
    return true;
}

bool tap_has_value(const tap_tensor *input, const tap_tensor *value) {
    if (input->dtype != value->dtype || !tap_shape_equal(&input->shape, &value->shape)) {
        return false;
    }
    tap_arena arena = {0};
    tap_tensor plain;
    tap_status status = tap_tensor_as_plain(input, &arena, &plain);
    const size_t bytes = tap_tensor_bytes(value);
    const bool is_equal = !status && (!bytes || memcmp(plain.data, value->data, bytes) == 0);
    tap_status_free(status);
    tap_arena_release(&arena);
    return is_equal;
}

// The first input that has the set's shape but not its value, or `count`.
static size_t find_other_value(const tap_compilation *file, size_t set,
                               const tap_tensor *const *inputs, size_t count) {
    const tap_tensor *const *values = file->values + set * count;
    size_t i = 0;
    while (i < count && (!values[i] || tap_has_value(inputs[i], values[i]))) {
        i++;
    }
    return i;
}

bool tap_inputs_match(const tap_compilation *file, size_t set, const tap_tensor *const *inputs,
                      size_t count) {
    return has_shapes(file, set, inputs, count) &&
           find_other_value(file, set, inputs, count) == count;
}

static tap_status refuse_shapes(const tap_compilation *file, const tap_tensor *const *inputs,
                                size_t count) {
    tap_arena arena = {0};
    tap_shape *shapes = TAP_NEW(&arena, tap_shape, count);
    TAP_CHECK_ALLOC(shapes);
    for (size_t i = 0; i < count; i++) {
        shapes[i] = inputs[i]->shape;
    }
    const char *list = "";
    for (size_t set = 0; list && set < file->shape_count; set++) {
        list = tap_arena_format(&arena, "%s%s%s", list, set ? ", " : "",
                                tap_shapes_text(&arena, file->shapes + set * count, count));
    }
    const char *given = tap_shapes_text(&arena, shapes, count);
    tap_status status = tap_fail(TAP_INVALID,
                                 "the inputs have shape %s, but the file was compiled for %s; use "
                                 "one of those, or compile it again with --shape %s",
                                 given, list ? list : "others", given);
    tap_arena_release(&arena);
    return status;
}

tap_status tap_find_set(const tap_compilation *file, const tap_port *ports,
                        const tap_tensor *const *inputs, size_t count, size_t *set) {
    const char *differing = NULL;
    for (*set = 0; *set < file->shape_count; ++*set) {
        if (!has_shapes(file, *set, inputs, count)) {
            continue;
        }
        const size_t other = find_other_value(file, *set, inputs, count);
        if (other == count) {
            return NULL;
        }
        differing = ports[other].name;
    }
    TAP_REQUIRE(!differing,
                "the values of input '%s' decide shapes or were fixed, and the file was compiled "
                "for others; "
                "compile it again with these inputs, given by -i",
                differing);
    return refuse_shapes(file, inputs, count);
}
