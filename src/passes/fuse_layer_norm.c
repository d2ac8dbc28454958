// Recognises (x - mean(x)) / sqrt(mean((x - mean(x))^2) + epsilon), and a scale and bias after it.

#include "passes/norms.h"
#include "passes/passes.h"

static tap_status fuse_core(tap_rewriter *rewriter, tap_node *div) {
    tap_value *x = tap_operand_of(div->inputs[0], &tap_op_sub, 0);
    tap_norm_params params = {0};
    const tap_value *centred = tap_match_root_mean_square(div->inputs[1], &params);
    if (!x || !tap_is_less_reduction(div->inputs[0], x, &tap_op_reduce_mean, &params) ||
        !tap_is_less_reduction(centred, x, &tap_op_reduce_mean, &params)) {
        return NULL;
    }
    return tap_fuse_norm(rewriter, "fuse LayerNormalization", div, &tap_op_layer_norm, x, &params);
}

static tap_status run(tap_rewriter *rewriter) {
    TAP_EACH_NODE (node, rewriter->graph) {
        if (node->op == &tap_op_div) {
            TAP_TRY(fuse_core(rewriter, node));
        } else if (node->op == &tap_op_mul || node->op == &tap_op_add) {
            TAP_TRY(tap_fuse_affine(rewriter, node, &tap_op_layer_norm,
                                    node->op == &tap_op_mul ? 1 : 2));
        }
    }
    return NULL;
}

const tap_pass tap_pass_fuse_layer_norm = {"fuse LayerNormalization", run, .fuses = true};
