#include "backends/qnn/runtime/loaded.h"

#include <string.h>

static tap_qnn_binary_port *find_port(tap_qnn_binary_ports ports, const char *name) {
    for (size_t i = 0; i < ports.count; i++) {
        if (strcmp(ports.at[i].tensor.described.name, name) == 0) {
            return &ports.at[i];
        }
    }
    return NULL;
}

static tap_status check_counts(const tap_prebuilt *prebuilt, const tap_qnn_binary_graph *graph) {
    TAP_REQUIRE(prebuilt->inputs.count == graph->inputs.count &&
                    prebuilt->outputs.count == graph->outputs.count,
                "it has %zu inputs and %zu outputs, but its binary has %zu and %zu; compile the "
                "model again",
                prebuilt->inputs.count, prebuilt->outputs.count, graph->inputs.count,
                graph->outputs.count);
    return NULL;
}

static tap_status mismatch(const char *name, const tap_tensor *given, const tap_tensor *wanted) {
    return tap_fail(TAP_INVALID,
                    "tensor '%s' is %s %s, but the context binary was built for %s %s; give it "
                    "that, or compile the model again",
                    name, tap_dtype_name(given->dtype), tap_shape_text(&given->shape).chars,
                    tap_dtype_name(wanted->dtype), tap_shape_text(&wanted->shape).chars);
}

// What the file declares must agree with the binary, which has [1] in place of a scalar.
static tap_status complete_form(tap_prebuilt_tensor *tensor, const tap_tensor *described) {
    const tap_tensor declared = tensor->form;
    const tap_shape *shape = &declared.shape;
    const bool is_scalar = shape->rank == 0 && tap_tensor_count(described) == 1;
    bool agrees = shape->rank < 0 || is_scalar || shape->rank == described->shape.rank;
    for (int axis = 0; agrees && axis < shape->rank; axis++) {
        agrees = shape->dims[axis] < 0 || shape->dims[axis] == described->shape.dims[axis];
    }
    if (!agrees || (declared.dtype && declared.dtype != described->dtype)) {
        return mismatch(tensor->name, &declared, described);
    }
    tensor->form = tap_tensor_plain(described->dtype, is_scalar ? shape : &described->shape);
    return NULL;
}

// As in ONNX Runtime, a name that the binary lacks goes by its position.
static tap_status complete_tensors(const tap_node *node, tap_qnn_binary_ports ports,
                                   tap_arena *arena, tap_prebuilt_tensors *tensors) {
    tensors->at = tap_arena_copy(arena, tensors->at, tensors->count * sizeof *tensors->at);
    TAP_CHECK_ALLOC(tensors->at);
    for (size_t i = 0; i < tensors->count; i++) {
        tap_prebuilt_tensor *tensor = &tensors->at[i];
        const tap_qnn_binary_port *port =
            find_port(ports, tensor->wire ? tensor->wire : tensor->name);
        TAP_REQUIRE(port || !tensor->wire,
                    "the context binary has no tensor '%s'; compile the model again", tensor->wire);
        port = port ? port : &ports.at[i];
        tensor->wire = port->tensor.described.name;
        tensor->layer = (tap_layer){node->name, node->op->name, "qnn", node->origin.sources,
                                    node->origin.count};
        TAP_TRY(complete_form(tensor, &port->form));
    }
    return NULL;
}

tap_status tap_qnn_complete_foreign(tap_qnn_binaries *binaries, tap_node *node) {
    tap_prebuilt *prebuilt = tap_arena_copy(&binaries->arena, node->params, sizeof *prebuilt);
    TAP_CHECK_ALLOC(prebuilt);
    tap_qnn_binary *binary = NULL;
    const tap_qnn_binary_graph *graph = NULL;
    TAP_TRY(tap_qnn_binaries_find(binaries, prebuilt, &binary, &graph));
    TAP_TRY(check_counts(prebuilt, graph));
    TAP_TRY(complete_tensors(node, graph->inputs, &binaries->arena, &prebuilt->inputs));
    TAP_TRY(complete_tensors(node, graph->outputs, &binaries->arena, &prebuilt->outputs));
    node->params = prebuilt;
    return NULL;
}

// Whether the bytes of `ours` are those that the port reads or writes. Its axes may be merged.
static bool fits_port(const tap_tensor *ours, const tap_qnn_binary_port *port) {
    const tap_storage *storage = &ours->storage;
    const tap_shape held = tap_qnn_held_shape(ours);
    const tap_shape described = tap_shape_pad(&port->form.shape, 1);
    const qnn_quantization *encoding = &port->tensor.described.quantization;
    const bool has_floats_encoded = storage->scale != 0 && tap_dtype_is_float(ours->dtype);
    return storage->dtype == port->form.dtype &&
           (tap_shape_equal(&held, &described) || tap_shape_equal(&ours->shape, &described)) &&
           (!has_floats_encoded || (storage->scale == encoding->as.per_tensor.scale &&
                                    -storage->zero_point == encoding->as.per_tensor.offset));
}

static tap_status connect(const tap_prebuilt_tensor *tensor, tap_qnn_binary_ports described,
                          tap_qnn_port *ports, size_t index) {
    const tap_qnn_binary_port *port = find_port(described, tensor->wire);
    TAP_REQUIRE(port, "the context binary has no tensor '%s'; compile the model again",
                tensor->wire);
    for (size_t i = 0; i < index; i++) {
        TAP_REQUIRE(ports[i].tensor != &port->tensor,
                    "two tensors stand for the binary's '%s'; give them the binary's own names",
                    tensor->wire);
    }
    tap_tensor *ours = &ports[index].value->tensor;
    ours->storage = tensor->form.storage;
    if (ours->dtype != tensor->form.dtype || !fits_port(ours, port)) {
        return mismatch(tensor->name, ours, &port->form);
    }
    ports[index].tensor = &port->tensor;
    return NULL;
}

static tap_status connect_outputs(const tap_node *node, tap_qnn_binary_ports described,
                                  tap_arena *arena, tap_qnn_port *ports) {
    const tap_prebuilt *prebuilt = node->params;
    for (size_t i = 0; i < prebuilt->outputs.count; i++) {
        const tap_prebuilt_tensor *tensor = &prebuilt->outputs.at[i];
        const tap_value tap = {tensor->form, tensor->name, .is_helper = tensor->is_helper};
        ports[i].value =
            tensor->is_tap ? tap_arena_copy(arena, &tap, sizeof tap) : node->outputs[tensor->slot];
        ports[i].is_guard = tensor->is_guard && tensor->form.storage.dtype == TAP_INT32;
        ports[i].lowering = tensor->layer.lowering;
        ports[i].node = tap_layer_as_node(&tensor->layer, node->op, arena);
        TAP_CHECK_ALLOC(ports[i].value && ports[i].node);
        TAP_TRY(connect(tensor, described, ports, i));
    }
    return NULL;
}

static bool has_halves(tap_qnn_binary_ports ports) {
    for (size_t i = 0; i < ports.count; i++) {
        if (ports.at[i].form.dtype == TAP_FLOAT16) {
            return true;
        }
    }
    return false;
}

tap_status tap_qnn_load_graph(tap_qnn_binaries *binaries, const tap_node *node, tap_arena *arena,
                              tap_qnn_graph *made) {
    const tap_prebuilt *prebuilt = node->params;
    tap_qnn_binary *binary = NULL;
    const tap_qnn_binary_graph *graph = NULL;
    TAP_TRY(tap_qnn_binaries_find(binaries, prebuilt, &binary, &graph));
    TAP_TRY(check_counts(prebuilt, graph));
    // Where the file does not record it, only the ports can tell.
    if (prebuilt->uses_fp16 || has_halves(graph->inputs) || has_halves(graph->outputs)) {
        TAP_TRY(tap_qnn_binaries_require_fp16(binaries));
    }
    *made = (tap_qnn_graph){
        .layers = prebuilt->layers,
        .inputs = TAP_NEW(arena, tap_qnn_port, graph->inputs.count),
        .outputs = TAP_NEW(arena, tap_qnn_port, graph->outputs.count),
        .input_count = graph->inputs.count,
        .output_count = graph->outputs.count,
    };
    TAP_CHECK_ALLOC(made->inputs && made->outputs);
    for (size_t i = 0; i < made->input_count; i++) {
        const tap_prebuilt_tensor *tensor = &prebuilt->inputs.at[i];
        tap_value *value = node->inputs[tensor->slot];
        // The plan converts only what it computes or is fed.
        TAP_REQUIRE(value->kind == TAP_VALUE_VARIABLE || tap_tensor_is_plain(&tensor->form),
                    "tensor '%s' should not be constant; compile the model again", value->name);
        made->inputs[i] = (tap_qnn_port){value, node};
        TAP_TRY(connect(tensor, graph->inputs, made->inputs, i));
    }
    TAP_TRY(connect_outputs(node, graph->outputs, arena, made->outputs));
    TAP_TRY(tap_qnn_binaries_load(binaries, binary, graph, &made->handle));
    made->context = binary->context;
    return NULL;
}

static tap_status check_widths(const tap_qnn_port *ports, size_t count) {
    for (size_t i = 0; i < count; i++) {
        TAP_REQUIRE(
            tap_tensor_bytes(&ports[i].value->tensor) == ports[i].tensor->bytes,
            "two context binaries differ on the type of tensor '%s'; compile the model again",
            ports[i].value->name);
    }
    return NULL;
}

tap_status tap_qnn_check_sequence(const tap_qnn_executable *graphs, size_t count) {
    for (size_t i = 0; i < count; i++) {
        TAP_TRY(check_widths(graphs[i].graph.inputs, graphs[i].graph.input_count));
        TAP_TRY(check_widths(graphs[i].graph.outputs, graphs[i].graph.output_count));
    }
    return NULL;
}
