// Recognises Softmax and LogSoftmax spelled out from d = x - max(x): exp(d) / sum(exp(d)), and
// d - log(sum(exp(d))). Done in steps, the second rounds a sum near 1 and loses the largest
// element's result altogether.

#include "passes/norms.h"
#include "passes/passes.h"

// If `sum` is sum(exp(x - max(x))), returns x.
static tap_value *match_total(const tap_value *sum, tap_norm_params *params) {
    const tap_value *power = tap_match_reduction(sum, &tap_op_reduce_sum, params);
    const tap_value *shifted = tap_operand_of(power, &tap_op_exp, 0);
    tap_value *x = tap_operand_of(shifted, &tap_op_sub, 0);
    return x && tap_is_less_reduction(shifted, x, &tap_op_reduce_max, params) ? x : NULL;
}

static tap_status fuse(tap_rewriter *rewriter, tap_node *root) {
    const bool is_log = root->op == &tap_op_sub;
    const tap_value *sum =
        is_log ? tap_operand_of(root->inputs[1], &tap_op_log, 0) : root->inputs[1];
    tap_norm_params params = {0};
    tap_value *x = match_total(sum, &params);
    const tap_value *shifted =
        is_log ? root->inputs[0] : tap_operand_of(root->inputs[0], &tap_op_exp, 0);
    if (!x || !tap_is_less_reduction(shifted, x, &tap_op_reduce_max, &params)) {
        return NULL;
    }
    return is_log
               ? tap_fuse_norm(rewriter, "fuse LogSoftmax", root, &tap_op_log_softmax, x, &params)
               : tap_fuse_norm(rewriter, "fuse Softmax", root, &tap_op_softmax, x, &params);
}

static tap_status run(tap_rewriter *rewriter) {
    TAP_EACH_NODE (node, rewriter->graph) {
        if (node->op == &tap_op_div || node->op == &tap_op_sub) {
            TAP_TRY(fuse(rewriter, node));
        }
    }
    return NULL;
}

const tap_pass tap_pass_fuse_softmax = {"fuse Softmax", run, .fuses = true};
