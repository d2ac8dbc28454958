#include "passes/norms.h"

static tap_value *match_square(const tap_value *value) {
    if (tap_is_number(tap_operand_of(value, &tap_op_pow, 1), 1, 2)) {
        return tap_operand_of(value, &tap_op_pow, 0);
    }
    tap_value *factor = tap_operand_of(value, &tap_op_mul, 0);
    return factor == tap_operand_of(value, &tap_op_mul, 1) ? factor : NULL;
}

tap_value *tap_match_root_mean_square(const tap_value *value, tap_norm_params *params) {
    const tap_node *add = tap_produced_by(tap_operand_of(value, &tap_op_sqrt, 0), &tap_op_add);
    for (size_t side = 0; add && side < 2; side++) {
        if (tap_is_scalar(add->inputs[side], 1)) {
            params->epsilon = (float)tap_real_at(tap_input(add, side), 0);
            return match_square(
                tap_match_reduction(add->inputs[1 - side], &tap_op_reduce_mean, params));
        }
    }
    return NULL;
}

tap_status tap_fuse_norm(tap_rewriter *rewriter, const char *rewrite, tap_node *root,
                         const tap_op *op, tap_value *x, const tap_norm_params *params) {
    const void *kept = tap_arena_copy(rewriter->graph->arena, params, sizeof *params);
    TAP_CHECK_ALLOC(kept);
    return tap_patch_node(rewriter, rewrite, root, &(tap_node_spec){op, kept, NULL, &x, 1});
}

tap_status tap_fuse_affine(tap_rewriter *rewriter, tap_node *node, const tap_op *op, size_t slot) {
    for (size_t side = 0; side < 2; side++) {
        const tap_node *norm = tap_private_producer(node->inputs[side], op);
        tap_value *constant = node->inputs[1 - side];
        if (norm && norm->output_count == 1 && norm->input_count <= slot &&
            tap_is_constant(constant)) {
            tap_value *inputs[3] = {norm->inputs[0], tap_input_value(norm, 1)};
            inputs[slot] = constant;
            return tap_patch_node(
                rewriter, "fuse a norm's scale or bias", node,
                &(tap_node_spec){norm->op, norm->params, norm->name, inputs, slot + 1});
        }
    }
    return NULL;
}
