// Arithmetic, comparisons, logic and casts.

#include <math.h>

#include "backends/qnn/lower/pointwise.h"
#include "ops/elementwise/binary.h"
#include "passes/match.h"

tap_status tap_lower_unary(tap_qnn_builder *b, const tap_lowering *self) {
    return tap_emit_output(tap_unary(self->type, tap_operand(b, 0)), 0);
}

// A layout rule names only so many inputs.
static const char *refuses_long_list(const tap_node *node) {
    return tap_has_input(~0U, node->input_count - 1) ? NULL : "it has more than 32 inputs";
}

static tap_expr *folded(tap_qnn_builder *b, const char *type) {
    tap_expr *result = tap_operand(b, 0);
    for (size_t i = 1; i < b->node->input_count; i++) {
        result = tap_binary(type, result, tap_operand(b, i));
    }
    return result;
}

static tap_status lower_fold(tap_qnn_builder *b, const tap_lowering *self) {
    return tap_emit_output(folded(b, self->type), 0);
}

// For the ops whose result can leave the range of an integer type.
static tap_status lower_arithmetic(tap_qnn_builder *b, const tap_lowering *self) {
    return tap_emit_output(tap_wrapped(folded(b, self->type)), 0);
}

// Dividing first keeps the sum in range.
static tap_expr *mean(tap_expr *x) {
    tap_qnn_builder *b = x->builder;
    const double share = 1 / (double)b->node->input_count;
    tap_expr *total = tap_scaled(x, share);
    for (size_t i = 1; i < b->node->input_count; i++) {
        total = tap_plus(total, tap_scaled(tap_operand(b, i), share));
    }
    return total;
}

static const char *refuses_mul(const tap_node *node) {
    return tap_input(node, 0)->dtype == TAP_UINT16 ? "its product may not fit in int32" : NULL;
}

static tap_expr *quotient(tap_expr *a, tap_expr *b) {
    tap_expr *q = tap_over_any(a, b);
    if (!tap_is_avoided(a, TAP_TRUNCATE_QUOTIENT)) {
        return q;
    }
    // Only a negative quotient that was rounded down leaves a positive rest.
    tap_expr *is_low =
        tap_binary("ElementWiseAnd", tap_below(a, 0), tap_above(tap_minus(a, tap_times(q, b)), 0));
    return tap_chosen(is_low, tap_shifted(q, 1), q);
}

static tap_expr *division(tap_expr *x) {
    return tap_wrapped(quotient(x, tap_operand(x->builder, 1)));
}

static const char *refuses_mod(const tap_node *node) {
    return tap_dtype_is_float(tap_input(node, 0)->dtype) ? "it is lowered only for integers" : NULL;
}

static tap_expr *modulo(tap_expr *x) {
    const tap_mod_params *params = x->builder->node->params;
    tap_expr *divisor = tap_operand(x->builder, 1);
    tap_expr *rest = tap_minus(x, tap_times(quotient(x, divisor), divisor));
    if (params->fmod) {
        return rest;
    }
    // A product saturates, and so keeps its sign.
    return tap_chosen(tap_below(tap_times(rest, divisor), 0), tap_plus(rest, divisor), rest);
}

static tap_expr *power(tap_expr *x) {
    tap_value *given = x->builder->node->inputs[1];
    tap_expr *exponent = tap_converted(tap_expr_of(x->builder, given), x->dtype);
    tap_expr *y = tap_binary("ElementWisePower", x, exponent);
    if (!tap_is_avoided(x, TAP_GUARD_POWER)) {
        return y;
    }
    if (tap_is_number(given, TAP_MAX_RANK, 2)) {
        return tap_times(x, x);
    }
    if (tap_floor_of(x) > 0 && tap_is_scalar(given, TAP_MAX_RANK)) {
        return tap_with_floor(x, y, pow(tap_floor_of(x), tap_real_at(&given->tensor, 0)));
    }
    tap_expr *of_zero = tap_chosen(tap_below(exponent, 0), tap_number(x, INFINITY),
                                   tap_converted(tap_equal_to(exponent, 0), x->dtype));
    return tap_chosen(tap_equal_to(x, 0), of_zero, y);
}

static tap_expr *negative(tap_expr *x) {
    return tap_dtype_is_float(x->dtype) ? tap_unary("ElementWiseNeg", x)
                                        : tap_wrapped(tap_minus(tap_number(x, 0), x));
}

static tap_expr *absolute(tap_expr *x) {
    return tap_wrapped(tap_magnitude(x));
}

static tap_expr *comparable(tap_expr *x) {
    return tap_is_avoided(x, TAP_CLAMP_COMPARED) ? tap_clamped(x, -INFINITY, INFINITY) : x;
}

// HTP does not compare truth values.
static tap_status lower_comparison(tap_qnn_builder *b, const tap_lowering *self) {
    tap_expr *sides[2];
    for (size_t i = 0; i < 2; i++) {
        tap_expr *side = tap_operand(b, i);
        sides[i] = side->dtype == TAP_BOOL ? tap_converted(side, TAP_FLOAT32) : comparable(side);
    }
    return tap_emit_output(tap_compared(self->type, sides[0], sides[1]), 0);
}

static tap_expr *where(tap_expr *condition) {
    tap_qnn_builder *b = condition->builder;
    tap_expr *if_true = tap_operand(b, 1);
    tap_expr *if_false = tap_operand(b, 2);
    if (!tap_is_avoided(condition, TAP_KEEP_INFINITY)) {
        return tap_chosen(condition, if_true, if_false);
    }
    if (tap_is_minus_infinity(b->node->inputs[2])) {
        return tap_or_minus_infinity(condition, if_true);
    }
    return tap_or_minus_infinity(tap_unary("ElementWiseNot", condition), if_false);
}

// The upper bound comes last, so that it wins where the two cross.
static tap_expr *clip(tap_expr *x) {
    tap_qnn_builder *b = x->builder;
    if (tap_dtype_is_float(x->dtype) && tap_inputs_are_constant(b->node, 1) &&
        !tap_is_avoided(x, TAP_SPELL_OUT_CLIP)) {
        const double high = tap_scalar_input(b->node, 2, INFINITY);
        const double low = tap_scalar_input(b->node, 1, -INFINITY);
        if (low < high) {
            return tap_clamped(x, low, high);
        }
    }
    for (size_t i = 1; i <= 2; i++) {
        tap_expr *bound = tap_operand(b, i);
        if (bound) {
            x = tap_binary(i == 1 ? "ElementWiseMaximum" : "ElementWiseMinimum", x,
                           tap_viewed(bound, (tap_shape){1, {1}}));
            x = tap_encoded(x, &tap_output(b->node, 0)->storage);
        }
    }
    return x;
}

static tap_expr *cast(tap_expr *x) {
    tap_qnn_builder *b = x->builder;
    return tap_converted(x, tap_output(b->node, 0)->dtype);
}

static const char *refuses_dropout(const tap_node *node) {
    const bool is_off = tap_inputs_are_constant(node, 2) && tap_scalar_input(node, 2, 0) == 0;
    return is_off ? NULL : "it may be asked to train";
}

static tap_status lower_dropout(tap_qnn_builder *b, const tap_lowering *self) {
    (void)self;
    tap_expr *x = tap_operand(b, 0);
    TAP_TRY(tap_emit_output(x, 0));
    return tap_emit_output(tap_compared("ElementWiseEqual", x, x), 1);
}

TAP_LOWER_AS(mean)
TAP_LOWER_AS(division)
TAP_LOWER_AS(modulo)
TAP_LOWER_AS(power)
TAP_LOWER_AS(negative)
TAP_LOWER_AS(absolute)
TAP_LOWER_AS(where)
TAP_LOWER_AS(clip)
TAP_LOWER_AS(cast)

#define ANY_TYPE TAP_POINTWISE, .takes_any_type = true
#define FIRST_OF_ANY_TYPE TAP_IN_EITHER_LAYOUT, .takes_any_type = true, .takes_any_rank = true

const tap_lowering tap_elementwise_lowerings[] = {
    {&tap_op_add, "ElementWiseAdd", lower_arithmetic, ANY_TYPE},
    {&tap_op_sub, "ElementWiseSubtract", lower_arithmetic, ANY_TYPE},
    {&tap_op_mul, "ElementWiseMultiply", lower_arithmetic, refuses_mul, ANY_TYPE},
    {&tap_op_div, NULL, lower_division, ANY_TYPE},
    {&tap_op_mod, NULL, lower_modulo, refuses_mod, ANY_TYPE},
    {&tap_op_sum, "ElementWiseAdd", lower_fold, refuses_long_list, TAP_POINTWISE},
    {&tap_op_max, "ElementWiseMaximum", lower_fold, refuses_long_list, ANY_TYPE},
    {&tap_op_min, "ElementWiseMinimum", lower_fold, refuses_long_list, ANY_TYPE},
    {&tap_op_mean, NULL, lower_mean, refuses_long_list, TAP_POINTWISE},
    {&tap_op_pow, NULL, lower_power, TAP_POINTWISE},
    {&tap_op_neg, NULL, lower_negative, ANY_TYPE},
    {&tap_op_abs, NULL, lower_absolute, ANY_TYPE},
    {&tap_op_equal, "ElementWiseEqual", lower_comparison, ANY_TYPE},
    {&tap_op_greater, "ElementWiseGreater", lower_comparison, ANY_TYPE},
    {&tap_op_greater_or_equal, "ElementWiseGreaterEqual", lower_comparison, ANY_TYPE},
    {&tap_op_less, "ElementWiseLess", lower_comparison, ANY_TYPE},
    {&tap_op_less_or_equal, "ElementWiseLessEqual", lower_comparison, ANY_TYPE},
    {&tap_op_logical_and, "ElementWiseAnd", lower_fold, ANY_TYPE},
    {&tap_op_logical_or, "ElementWiseOr", lower_fold, ANY_TYPE},
    {&tap_op_logical_xor, "ElementWiseXor", lower_fold, ANY_TYPE},
    {&tap_op_logical_not, "ElementWiseNot", tap_lower_unary, ANY_TYPE},
    {&tap_op_where, NULL, lower_where, ANY_TYPE},
    {&tap_op_clip, NULL, lower_clip, FIRST_OF_ANY_TYPE},
    {&tap_op_cast, NULL, lower_cast, FIRST_OF_ANY_TYPE},
    {&tap_op_cast_like, NULL, lower_cast, FIRST_OF_ANY_TYPE},
    {&tap_op_dropout, NULL, lower_dropout, refuses_dropout, .takes_any_rank = true,
     .gives_several = true},
    {0},
};
