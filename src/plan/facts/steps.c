#include "plan/facts/steps.h"

#include "ops/shaping/places.h"

bool tap_selects_from(const tap_node *node, size_t input) {
    static const struct {
        const tap_op *op;
        unsigned inputs; // 0 for all
    } selections[] = {
        {&tap_op_concat},
        {&tap_op_max},
        {&tap_op_min},
        {&tap_op_clip},
        {&tap_op_where, TAP_INPUT(1) | TAP_INPUT(2)},
        {&tap_op_one_hot, TAP_INPUT(2)},
        {&tap_op_pad, TAP_INPUT(0) | TAP_INPUT(2)},
        {&tap_op_depth_to_space, TAP_INPUT(0)},
        {&tap_op_dropout, TAP_INPUT(0)},
        {&tap_op_expand, TAP_INPUT(0)},
        {&tap_op_gather, TAP_INPUT(0)},
        {&tap_op_gather_elements, TAP_INPUT(0)},
        {&tap_op_gather_nd, TAP_INPUT(0)},
        {&tap_op_global_max_pool, TAP_INPUT(0)},
        {&tap_op_max_pool, TAP_INPUT(0)},
        {&tap_op_reduce_max, TAP_INPUT(0)},
        {&tap_op_reduce_min, TAP_INPUT(0)},
        {&tap_op_slice, TAP_INPUT(0)},
        {&tap_op_space_to_depth, TAP_INPUT(0)},
        {&tap_op_split, TAP_INPUT(0)},
        {&tap_op_tile, TAP_INPUT(0)},
        {&tap_op_top_k, TAP_INPUT(0)},
        {&tap_op_transpose, TAP_INPUT(0)},
        {&tap_op_trilu, TAP_INPUT(0)},
    };
    if (!tap_input_value(node, input)) {
        return false;
    }
    if (node->op == &tap_op_scatter_nd || node->op == &tap_op_scatter_elements) {
        const tap_index_params *params = node->params;
        return input != 1 && params->reduction == TAP_SCATTER_REPLACE;
    }
    if (node->op == &tap_op_cast || node->op == &tap_op_cast_like) {
        const tap_dtype from = tap_input(node, 0)->dtype;
        const tap_dtype to = tap_output(node, 0)->dtype;
        return !input && (from == to || (tap_dtype_is_float(from) && tap_dtype_is_float(to)));
    }
    for (size_t i = 0; i < TAP_COUNT_OF(selections); i++) {
        if (node->op == selections[i].op) {
            return !selections[i].inputs || tap_has_input(selections[i].inputs, input);
        }
    }
    return !input && (node->op->flags & TAP_OP_VIEW) && node->op != &tap_op_bit_cast;
}

bool tap_indexes_with(const tap_node *node, size_t input) {
    const tap_op *op = node->op;
    return input == 1 &&
           (op == &tap_op_gather || op == &tap_op_gather_elements || op == &tap_op_gather_nd ||
            op == &tap_op_scatter_elements || op == &tap_op_scatter_nd);
}

size_t tap_offset_operand(const tap_node *node) {
    const tap_interval small = tap_interval_around_zero(1 << 20);
    const bool adds = node->op == &tap_op_add || node->op == &tap_op_sub;
    for (size_t i = 0; adds && !tap_dtype_is_float(tap_input(node, 0)->dtype) && i < 2; i++) {
        if (tap_interval_holds(small, node->inputs[1 - i]->facts->range)) {
            return i;
        }
    }
    return SIZE_MAX;
}
