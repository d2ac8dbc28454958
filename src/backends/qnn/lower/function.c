// Mathematical functions of one input. Those that HTP lacks are composed.

#include <math.h>

#include "backends/qnn/builder/exponential.h"
#include "backends/qnn/builder/sigmoids.h"
#include "backends/qnn/lower/pointwise.h"
#include "base/numbers.h"
#include "plan/facts/facts.h"

static tap_expr *exponential(tap_expr *x) {
    return tap_is_avoided(x, TAP_CLAMP_EXP) ? tap_exp(x) : tap_unary("ElementWiseExp", x);
}

static tap_expr *logarithm(tap_expr *x) {
    const double least = tap_floor_of(x);
    return least > 0 ? tap_with_floor(x, tap_unary("ElementWiseLog", x), log(least)) : tap_log(x);
}

static tap_expr *square_root(tap_expr *x) {
    const double least = tap_floor_of(x);
    return least > 0 ? tap_with_floor(x, tap_root(x), sqrt(least)) : tap_root(x);
}

static tap_expr *reciprocal(tap_expr *x) {
    return tap_over_any(tap_number(x, 1), x);
}

// From 1024, where every FP16 number is whole, HTP's own op moves the odd ones.
static tap_expr *nearest_whole(tap_expr *x) {
    tap_expr *y = tap_unary("ElementWiseRound", x);
    return tap_is_avoided(x, TAP_REFINE_FUNCTION)
               ? tap_chosen(tap_below(tap_magnitude(x), 1024), y, x)
               : y;
}

static tap_expr *count_of(tap_expr *x, double period) {
    return tap_unary("ElementWiseRound", tap_scaled(x, 1 / period));
}

// The angle less whole turns. Each period is split into parts of so few bits that FP16 holds their
// multiples, and the differences, exactly. 710 is within 1e-4 of 113 turns.
static tap_expr *within_a_turn(tap_expr *x) {
    const double turn = 2 * TAP_PI;
    const double peak = tap_interval_peak(tap_facts_of(x->builder->node->inputs[0])->range);
    if (peak <= TAP_PI) {
        return x;
    }
    tap_expr *groups = count_of(x, 710);
    tap_expr *rest = tap_minus(tap_minus(x, tap_scaled(groups, 704)), tap_scaled(groups, 6));
    rest = peak > 355 ? rest : x;
    tap_expr *turns = count_of(rest, turn);
    tap_expr *excess = tap_scaled(turns, turn - 6.25);
    excess = peak > 355 ? tap_plus(excess, tap_scaled(groups, 113 * turn - 710)) : excess;
    return tap_minus(tap_minus(rest, tap_scaled(turns, 6.25)), excess);
}

static tap_expr *sine(tap_expr *x) {
    if (!tap_is_avoided(x, TAP_REFINE_FUNCTION)) {
        return tap_unary("ElementWiseSin", x);
    }
    const double coefficients[TAP_SERIES_LENGTH] = {1, 0, -1.0 / 6, 0, 1.0 / 120};
    return tap_series_near_zero(x, coefficients, tap_unary("ElementWiseSin", within_a_turn(x)));
}

static tap_expr *cosine(tap_expr *x) {
    return tap_unary("ElementWiseCos",
                     tap_is_avoided(x, TAP_REFINE_FUNCTION) ? within_a_turn(x) : x);
}

// HTP's own op divides by its input.
static tap_expr *arc_tangent(tap_expr *x) {
    if (!tap_is_avoided(x, TAP_REFINE_FUNCTION)) {
        return tap_unary("ElementWiseAtan", x);
    }
    const double coefficients[TAP_SERIES_LENGTH] = {1, 0, -1.0 / 3, 0, 1.0 / 5};
    return tap_series_near_zero(x, coefficients,
                                tap_unary("ElementWiseAtan", tap_clamped(x, -8192, 8192)));
}

// HTP has Asin only for quantised types.
static tap_expr *arc_sine(tap_expr *x) {
    tap_expr *adjacent = tap_root(tap_times(tap_minus(tap_number(x, 1), x), tap_shifted(x, 1)));
    tap_expr *half = tap_unary("ElementWiseAtan", tap_over(x, tap_shifted(adjacent, 1)));
    const double coefficients[TAP_SERIES_LENGTH] = {1, 0, 1.0 / 6, 0, 3.0 / 40};
    return tap_series_near_zero(x, coefficients, tap_scaled(half, 2));
}

static tap_expr *arc_cosine(tap_expr *x) {
    tap_expr *ratio = tap_over(tap_minus(tap_number(x, 1), x), tap_shifted(x, 1));
    return tap_scaled(arc_tangent(tap_root(ratio)), 2);
}

// The larger exponential is made in two halves, since it overflows before the result does.
static tap_expr *hyperbolic_cosine(tap_expr *x) {
    tap_expr *size = tap_magnitude(x);
    tap_expr *root = tap_exp(tap_scaled(size, 0.5));
    tap_expr *smaller = tap_scaled(tap_exp(tap_scaled(size, -1)), 0.5);
    return tap_plus(tap_times(tap_scaled(root, 0.5), root), smaller);
}

// Unlike a difference of exponentials, this keeps its digits near zero.
static tap_expr *hyperbolic_sine(tap_expr *x) {
    return tap_times(tap_tanh(x), hyperbolic_cosine(x));
}

// log(x + sqrt(x^2 - 1)), in forms that keep their digits near 1, and have no square to overflow.
static tap_expr *area_cosine(tap_expr *x) {
    tap_expr *excess = tap_shifted(x, -1);
    tap_expr *root = tap_times(tap_root(excess), tap_root(tap_shifted(x, 1)));
    return tap_chosen(tap_below(x, 128), tap_log1p(tap_plus(excess, root)),
                      tap_shifted(tap_log(x), TAP_LN2));
}

// Before the square overflows, the function has become log(2x).
static tap_expr *area_sine(tap_expr *x) {
    enum { LARGE = 128 };
    tap_expr *size = tap_magnitude(x);
    tap_expr *square = tap_times(x, x);
    tap_expr *excess = tap_over(square, tap_shifted(tap_root(tap_shifted(square, 1)), 1));
    tap_expr *area = tap_chosen(tap_below(size, LARGE), tap_log1p(tap_plus(size, excess)),
                                tap_shifted(tap_log(size), TAP_LN2));
    return tap_times(tap_unary("ElementWiseSign", x), area);
}

static tap_expr *area_tangent(tap_expr *x) {
    return tap_scaled(tap_minus(tap_log1p(x), tap_log1p(tap_scaled(x, -1))), 0.5);
}

// tanh(ax + bx^3) is within 4e-4 of it, which is less than FP16's step below 1.
static tap_expr *error_function(tap_expr *x) {
    tap_expr *near = tap_clamped(x, -4, 4);
    tap_expr *slope = tap_shifted(tap_scaled(tap_times(near, near), 0.1009), TAP_2_SQRTPI);
    return tap_unary("Tanh", tap_times(near, slope));
}

TAP_LOWER_AS(exponential)
TAP_LOWER_AS(tap_expm1)
TAP_LOWER_AS(logarithm)
TAP_LOWER_AS(square_root)
TAP_LOWER_AS(nearest_whole)
TAP_LOWER_AS(sine)
TAP_LOWER_AS(cosine)
TAP_LOWER_AS(arc_tangent)
TAP_LOWER_AS(tap_tanh)
TAP_LOWER_AS(tap_log1p)
TAP_LOWER_AS(reciprocal)
TAP_LOWER_AS(arc_sine)
TAP_LOWER_AS(arc_cosine)
TAP_LOWER_AS(hyperbolic_cosine)
TAP_LOWER_AS(hyperbolic_sine)
TAP_LOWER_AS(area_cosine)
TAP_LOWER_AS(area_sine)
TAP_LOWER_AS(area_tangent)
TAP_LOWER_AS(error_function)

const tap_lowering tap_function_lowerings[] = {
    {&tap_op_ceil, "ElementWiseCeil", tap_lower_unary, TAP_POINTWISE},
    {&tap_op_floor, "ElementWiseFloor", tap_lower_unary, TAP_POINTWISE},
    {&tap_op_round, NULL, lower_nearest_whole, TAP_POINTWISE},
    {&tap_op_sign, "ElementWiseSign", tap_lower_unary, TAP_POINTWISE},
    {&tap_op_sqrt, NULL, lower_square_root, TAP_POINTWISE},
    {&tap_op_log, NULL, lower_logarithm, TAP_POINTWISE},
    {&tap_op_sin, NULL, lower_sine, TAP_POINTWISE},
    {&tap_op_cos, NULL, lower_cosine, TAP_POINTWISE},
    {&tap_op_asin, NULL, lower_arc_sine, TAP_POINTWISE},
    {&tap_op_atan, NULL, lower_arc_tangent, TAP_POINTWISE},
    {&tap_op_tanh, NULL, lower_tap_tanh, TAP_POINTWISE},
    {&tap_op_exp, NULL, lower_exponential, TAP_POINTWISE},
    {&tap_op_expm1, NULL, lower_tap_expm1, TAP_POINTWISE},
    {&tap_op_log1p, NULL, lower_tap_log1p, TAP_POINTWISE},
    {&tap_op_reciprocal, NULL, lower_reciprocal, TAP_POINTWISE},
    {&tap_op_acos, NULL, lower_arc_cosine, TAP_POINTWISE},
    {&tap_op_cosh, NULL, lower_hyperbolic_cosine, TAP_POINTWISE},
    {&tap_op_sinh, NULL, lower_hyperbolic_sine, TAP_POINTWISE},
    {&tap_op_acosh, NULL, lower_area_cosine, TAP_POINTWISE},
    {&tap_op_asinh, NULL, lower_area_sine, TAP_POINTWISE},
    {&tap_op_atanh, NULL, lower_area_tangent, TAP_POINTWISE},
    {&tap_op_erf, NULL, lower_error_function, TAP_POINTWISE},
    {0},
};
