#include "ops/prebuilt.h"

static tap_status infer_context(const tap_node *node) {
    const tap_prebuilt_tensors *outputs = &((const tap_prebuilt *)node->params)->outputs;
    for (size_t i = 0; i < outputs->count; i++) {
        if (!outputs->at[i].is_tap) {
            *tap_output(node, outputs->at[i].slot) = outputs->at[i].form;
        }
    }
    return NULL;
}

// Only the QNN backend can run it.
const tap_op tap_op_ep_context = {
    .name = "EPContext",
    .domain = "com.microsoft",
    .inputs = {0, TAP_ANY_NUMBER},
    .outputs = {1, TAP_ANY_NUMBER},
    .flags = TAP_OP_NEVER_FOLD,
    TAP_PARAMS(tap_prebuilt, 0),
    .infer = infer_context,
};

static tap_status infer_known(const tap_node *node) {
    *tap_output(node, 0) = *(const tap_tensor *)node->params;
    return NULL;
}

static tap_status evaluate_known(const tap_node *node, tap_arena *scratch) {
    (void)scratch;
    return tap_tensor_copy(node->params, tap_output(node, 0));
}

static const tap_op known_op = {
    .flags = TAP_OP_READS_SHAPE | TAP_OP_NEVER_FOLD,
    .params_size = sizeof(tap_tensor),
    .infer = infer_known,
    .evaluate = evaluate_known,
};

tap_node *tap_layer_as_node(const tap_layer *layer, const tap_op *like, tap_arena *arena) {
    tap_op *op = tap_arena_copy(arena, like, sizeof *like);
    tap_node *node = TAP_NEW(arena, tap_node, 1);
    if (!op || !node) {
        return NULL;
    }
    op->name = layer->op;
    *node =
        (tap_node){.op = op, .name = layer->name, .origin = {layer->sources, layer->source_count}};
    return node;
}

tap_status tap_add_known_node(tap_graph *graph, const tap_prebuilt_tensor *known,
                              tap_value *output) {
    const tap_node *pattern = tap_layer_as_node(&known->layer, &known_op, graph->arena);
    TAP_CHECK_ALLOC(pattern);
    tap_node node = *pattern;
    node.params = tap_arena_copy(graph->arena, &output->tensor, sizeof output->tensor);
    node.outputs = &output;
    node.output_count = 1;
    TAP_CHECK_ALLOC(node.params && tap_graph_add_node(graph, &node, NULL));
    *output = (tap_value){.name = output->name,
                          .tensor.shape.rank = -1,
                          .producer = output->producer,
                          .id = output->id,
                          .is_helper = known->is_helper};
    return NULL;
}
