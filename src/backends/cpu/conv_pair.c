#include "backends/cpu/conv_pair.h"

tap_status tap_split_conv_pair(const tap_node *node, tap_conv_pair *pair) {
    const tap_conv_pair_params *params = node->params;
    *pair = (tap_conv_pair){*node, *node, {.name = node->name}, {&pair->between}};
    pair->first.op = params->ops[0];
    pair->first.params = params->params[0];
    pair->first.input_count = params->first_inputs;
    pair->first.outputs = pair->second_inputs;
    pair->second.op = params->ops[1];
    pair->second.params = params->params[1];
    pair->second.inputs = pair->second_inputs;
    pair->second.input_count = 1;
    for (size_t i = params->first_inputs; i < node->input_count; i++) {
        pair->second_inputs[pair->second.input_count++] = node->inputs[i];
    }
    return tap_node_infer(&pair->first);
}

static tap_status infer(const tap_node *node) {
    tap_conv_pair pair;
    TAP_TRY(tap_split_conv_pair(node, &pair));
    return pair.second.op->infer(&pair.second);
}

static tap_status evaluate(const tap_node *node, tap_arena *scratch) {
    tap_conv_pair pair;
    TAP_TRY(tap_split_conv_pair(node, &pair));
    TAP_TRY(tap_tensor_allocate(&pair.between.tensor, scratch));
    TAP_TRY(pair.first.op->evaluate(&pair.first, scratch));
    return pair.second.op->evaluate(&pair.second, scratch);
}

static double flops(const tap_node *node) {
    tap_conv_pair pair;
    tap_status status = tap_split_conv_pair(node, &pair);
    const double total =
        status ? 0 : pair.first.op->flops(&pair.first) + pair.second.op->flops(&pair.second);
    tap_status_free(status);
    return total;
}

const tap_op tap_op_conv_pair = {
    .name = "Conv",
    .inputs = {2, (size_t)2 * TAP_MAX_FUSED_INPUTS},
    .infer = infer,
    .evaluate = evaluate,
    .flops = flops,
};
