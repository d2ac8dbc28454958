// Recognises x / sqrt(mean(x^2) + epsilon), also as a product with the inverse root, and a scale
// after it. Done in steps, the square overflows FP16 from 256 on.

#include "passes/norms.h"
#include "passes/passes.h"

// If `value` is 1 / x, returns x.
static tap_value *match_inverse(const tap_value *value) {
    if (tap_is_number(tap_operand_of(value, &tap_op_div, 0), 1, 1)) {
        return tap_operand_of(value, &tap_op_div, 1);
    }
    return tap_operand_of(value, &tap_op_reciprocal, 0);
}

// Fuses `node`, which divides `x` by `divisor`, if that is the root mean square of `x`.
static tap_status fuse_core(tap_rewriter *rewriter, tap_node *node, tap_value *x,
                            const tap_value *divisor) {
    tap_norm_params params = {0};
    if (tap_match_root_mean_square(divisor, &params) != x) {
        return NULL;
    }
    return tap_fuse_norm(rewriter, "fuse RMSNormalization", node, &tap_op_rms_norm, x, &params);
}

static tap_status run(tap_rewriter *rewriter) {
    TAP_EACH_NODE (node, rewriter->graph) {
        if (node->op == &tap_op_div) {
            TAP_TRY(fuse_core(rewriter, node, node->inputs[0], node->inputs[1]));
        }
        for (size_t side = 0; side < 2 && node->op == &tap_op_mul; side++) {
            TAP_TRY(fuse_core(rewriter, node, node->inputs[side],
                              match_inverse(node->inputs[1 - side])));
        }
        if (node->op == &tap_op_mul) {
            TAP_TRY(tap_fuse_affine(rewriter, node, &tap_op_rms_norm, 1));
        }
    }
    return NULL;
}

const tap_pass tap_pass_fuse_rms_norm = {"fuse RMSNormalization", run, .fuses = true};
