// IsInf and IsNaN.

#include <math.h>

#include "ops/elementwise/unary.h"

static tap_status infer(const tap_node *node) {
    tap_declare(node, 0, TAP_BOOL, &tap_input(node, 0)->shape);
    return NULL;
}

static double is_inf(double x, const void *params) {
    const tap_is_inf_params *p = params;
    return isinf(x) && (x < 0 ? p->detect_negative : p->detect_positive);
}

static const tap_field is_inf_fields[] = {
    TAP_FIELD(tap_is_inf_params, detect_negative),
    TAP_FIELD(tap_is_inf_params, detect_positive),
    {0},
};

const tap_op tap_op_is_inf = {
    .name = "IsInf",
    .inputs = {1, 1},
    .flags = TAP_OP_CHEAP,
    .fields = is_inf_fields,
    TAP_PARAMS(tap_is_inf_params, .detect_negative = 1, .detect_positive = 1),
    .infer = infer,
    .evaluate = tap_evaluate_unary,
    .detail = &(const tap_unary_math){.with_params = is_inf},
};

static double is_nan(double x) {
    return isnan(x) != 0;
}

const tap_op tap_op_is_nan = {
    .name = "IsNaN",
    .inputs = {1, 1},
    .flags = TAP_OP_CHEAP,
    .infer = infer,
    .evaluate = tap_evaluate_unary,
    .detail = &(const tap_unary_math){.real = is_nan},
};
