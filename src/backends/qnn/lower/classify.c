// IsInf and IsNaN. HTP has no NaN, so IsNaN looks at the operands of the op that would have made
// one. An input that holds one never reaches the NPU.

#include <math.h>

#include "backends/qnn/builder/along.h"
#include "backends/qnn/lower/pointwise.h"
#include "base/half.h"
#include "ops/elementwise/unary.h"
#include "passes/match.h"
#include "plan/facts/facts.h"

// An infinite constant is held as FP16's largest number, and this is the one before that.
#define LARGEST_FINITE 65472.0

static tap_expr *is_inf(tap_expr *x) {
    const tap_is_inf_params *params = x->builder->node->params;
    if (params->detect_negative && params->detect_positive) {
        return tap_above(tap_magnitude(x), LARGEST_FINITE);
    }
    if (params->detect_negative || params->detect_positive) {
        return params->detect_positive ? tap_above(x, LARGEST_FINITE)
                                       : tap_below(x, -LARGEST_FINITE);
    }
    return tap_less(x, x);
}

// Whether the graph shows that the scores' mask is a large number rather than minus infinity.
static bool has_finite_mask(const tap_value *scores) {
    const tap_node *masking = scores->producer;
    for (size_t i = 0; masking && i < masking->input_count; i++) {
        const double low = masking->inputs[i] ? tap_facts_of(masking->inputs[i])->range.low : 0;
        if (isfinite(low) && low < -LARGEST_FINITE) {
            return true;
        }
    }
    return false;
}

// A row of nothing but minus infinity gives NaN. On the NPU a score is added to a finite mask, so
// the limit leaves room for one.
static tap_expr *has_no_score(tap_qnn_builder *b, const tap_node *softmax) {
    tap_expr *scores = tap_expr_of(b, softmax->inputs[0]);
    tap_expr *peaks = tap_reduced("ReduceMax", scores, tap_norm_axes(softmax));
    return tap_below(tap_smaller(tap_larger(scores, peaks), peaks), -0.9 * TAP_LARGEST_HALF);
}

static bool has_plain_layout(const tap_node *node) {
    for (size_t i = 0; i < node->input_count; i++) {
        if (tap_input(node, i)->storage.layout != TAP_LAYOUT_ONNX) {
            return false;
        }
    }
    return true;
}

static tap_expr *is_nan(tap_expr *x) {
    tap_qnn_builder *b = x->builder;
    const tap_node *source = b->node->inputs[0]->producer;
    const tap_op *op = source ? source->op : NULL;
    if (op == &tap_op_softmax && has_plain_layout(source) && !has_finite_mask(source->inputs[0])) {
        return has_no_score(b, source);
    }
    if (op == &tap_op_sqrt || op == &tap_op_log) {
        return tap_below(tap_expr_of(b, source->inputs[0]), 0);
    }
    if (op == &tap_op_div) {
        return tap_both(tap_equal_to(tap_expr_of(b, source->inputs[0]), 0),
                        tap_equal_to(tap_expr_of(b, source->inputs[1]), 0));
    }
    return tap_less(x, x);
}

TAP_LOWER_AS(is_inf)
TAP_LOWER_AS(is_nan)

const tap_lowering tap_classify_lowerings[] = {
    {&tap_op_is_inf, NULL, lower_is_inf, TAP_POINTWISE},
    {&tap_op_is_nan, NULL, lower_is_nan, TAP_POINTWISE},
    {0},
};
