// Mathematical functions of one input. Those that HTP lacks are composed.

#include <math.h>

#include "backends/qnn/compose/exponential.h"
#include "backends/qnn/compose/pointwise.h"

static tap_term *exponential(tap_term *x) {
    return tap_is_avoided(x, TAP_CLAMP_EXP) ? tap_exp(x) : tap_unary("ElementWiseExp", x);
}

static tap_term *reciprocal(tap_term *x) {
    return tap_over(tap_number(x, 1), x);
}

// HTP has Asin only for quantised types.
static tap_term *arc_sine(tap_term *x) {
    tap_term *cosine = tap_root(tap_times(tap_minus(tap_number(x, 1), x), tap_shifted(x, 1)));
    tap_term *half = tap_unary("ElementWiseAtan", tap_over(x, tap_shifted(cosine, 1)));
    const double coefficients[TAP_SERIES_LENGTH] = {1, 0, 1.0 / 6, 0, 3.0 / 40};
    return tap_series_near_zero(x, coefficients, tap_scaled(half, 2));
}

static tap_term *arc_cosine(tap_term *x) {
    tap_term *ratio = tap_over(tap_minus(tap_number(x, 1), x), tap_shifted(x, 1));
    return tap_scaled(tap_unary("ElementWiseAtan", tap_root(ratio)), 2);
}

static tap_term *hyperbolic_cosine(tap_term *x) {
    return tap_scaled(tap_plus(tap_exp(x), tap_exp(tap_scaled(x, -1))), 0.5);
}

// Unlike a difference of exponentials, this keeps its digits near zero.
static tap_term *hyperbolic_sine(tap_term *x) {
    return tap_times(tap_unary("Tanh", x), hyperbolic_cosine(x));
}

// log(x + sqrt(x^2 - 1)), in a form with no square to overflow.
static tap_term *area_cosine(tap_term *x) {
    tap_term *half = tap_scaled(x, 0.5);
    tap_term *roots = tap_plus(tap_root(tap_shifted(half, 0.5)), tap_root(tap_shifted(half, -0.5)));
    return tap_scaled(tap_log(roots), 2);
}

// Before the square overflows, the function has become log(2x).
static tap_term *area_sine(tap_term *x) {
    enum { LARGE = 128 };
    tap_term *size = tap_magnitude(x);
    tap_term *square = tap_times(x, x);
    tap_term *excess = tap_over(square, tap_shifted(tap_root(tap_shifted(square, 1)), 1));
    tap_term *area = tap_chosen(tap_below(size, LARGE), tap_log1p(tap_plus(size, excess)),
                                tap_shifted(tap_log(size), M_LN2));
    return tap_times(tap_unary("ElementWiseSign", x), area);
}

static tap_term *area_tangent(tap_term *x) {
    return tap_scaled(tap_minus(tap_log1p(x), tap_log1p(tap_scaled(x, -1))), 0.5);
}

// tanh(ax + bx^3) is within 4e-4 of it, which is less than FP16's step below 1.
static tap_term *error_function(tap_term *x) {
    tap_term *near = tap_clamped(x, -4, 4);
    tap_term *slope = tap_shifted(tap_scaled(tap_times(near, near), 0.1009), M_2_SQRTPI);
    return tap_unary("Tanh", tap_times(near, slope));
}

TAP_LOWER_AS(exponential)
TAP_LOWER_AS(tap_expm1)
TAP_LOWER_AS(tap_log)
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
    {&tap_op_round, "ElementWiseRound", tap_lower_unary, TAP_POINTWISE},
    {&tap_op_sign, "ElementWiseSign", tap_lower_unary, TAP_POINTWISE},
    {&tap_op_sqrt, "ElementWiseSquareRoot", tap_lower_unary, TAP_POINTWISE},
    {&tap_op_log, NULL, lower_tap_log, TAP_POINTWISE},
    {&tap_op_sin, "ElementWiseSin", tap_lower_unary, TAP_POINTWISE},
    {&tap_op_cos, "ElementWiseCos", tap_lower_unary, TAP_POINTWISE},
    {&tap_op_asin, NULL, lower_arc_sine, TAP_POINTWISE},
    {&tap_op_atan, "ElementWiseAtan", tap_lower_unary, TAP_POINTWISE},
    {&tap_op_tanh, "Tanh", tap_lower_unary, TAP_POINTWISE},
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
