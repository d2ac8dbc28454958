#include "backends/cpu/attention/fused.h"

#include <math.h>

static tap_heads with_data(tap_heads heads, const tap_tensor *tensor) {
    heads.view.dtype = tensor->dtype;
    heads.view.data = tensor->data;
    return heads;
}

static tap_status describe(const tap_node *node, tap_attention *a) {
    const tap_fused_attention *params = node->params;
    *a = (tap_attention){
        .output = with_data(params->output, tap_output(node, 0)),
        .total = params->inputs[1].tokens,
        .scale = params->scale,
        .behind = -1,
        .ahead = -1,
    };
    tap_heads *inputs[] = {&a->query, &a->key, &a->value, &a->masks[0], &a->masks[1]};
    for (size_t i = 0; i < tap_min_size(node->input_count, TAP_COUNT_OF(inputs)); i++) {
        *inputs[i] = with_data(params->inputs[i], tap_input(node, i));
    }
    return NULL;
}

const tap_op tap_op_fused_attention = {
    .name = "Attention",
    .inputs = {TAP_FUSED_OPERANDS, TAP_FUSED_OPERANDS + TAP_FUSED_MASKS},
    .flops = tap_attention_flops,
    .detail = &(const tap_attention_form){describe},
};

tap_spelling tap_spelling_of(const tap_node *node) {
    if (node->op != &tap_op_fused_attention) {
        return (tap_spelling){.zeroes_empty_rows = true, .filler = -INFINITY};
    }
    return ((const tap_fused_attention *)node->params)->spelling;
}
