#include "backends/qnn/builder/exponential.h"

#include <math.h>

#include "backends/qnn/builder/along.h"

tap_expr *tap_exp(tap_expr *x) {
    // In FP16, the exponential of this is already zero.
    enum { LOWEST_NEEDED = -20 };
    return tap_unary("ElementWiseExp", tap_clamped(x, LOWEST_NEEDED, INFINITY));
}

tap_expr *tap_log(tap_expr *x) {
    tap_expr *y = tap_unary("ElementWiseLog", x);
    return tap_is_avoided(x, TAP_GUARD_LOG) ? tap_or_minus_infinity(tap_above(x, 0), y) : y;
}

tap_expr *tap_unless_sum_overflows(tap_expr *sum, tap_expr *logarithm, tap_expr *terms,
                                   unsigned axes) {
    enum { LARGE = 1024 };
    tap_expr *of_mean = tap_unary("ElementWiseLog", tap_reduced("ReduceMean", terms, axes));
    return tap_chosen(tap_below(sum, LARGE), logarithm,
                      tap_shifted(of_mean, log(tap_count_over(terms, axes))));
}

tap_expr *tap_series_near_zero(tap_expr *x, const double coefficients[TAP_SERIES_LENGTH],
                               tap_expr *far) {
    tap_expr *sum = tap_scaled(x, coefficients[TAP_SERIES_LENGTH - 1]);
    for (int i = TAP_SERIES_LENGTH - 2; i >= 0; i--) {
        sum = tap_times(x, tap_shifted(sum, coefficients[i]));
    }
    return tap_chosen(tap_below(tap_magnitude(x), 0.25), sum, far);
}

tap_expr *tap_expm1(tap_expr *x) {
    const double coefficients[TAP_SERIES_LENGTH] = {1, 1.0 / 2, 1.0 / 6, 1.0 / 24, 1.0 / 120};
    return tap_series_near_zero(x, coefficients, tap_shifted(tap_exp(x), -1));
}

tap_expr *tap_log1p(tap_expr *x) {
    const double coefficients[TAP_SERIES_LENGTH] = {1, -1.0 / 2, 1.0 / 3, -1.0 / 4, 1.0 / 5};
    return tap_series_near_zero(x, coefficients, tap_log(tap_shifted(x, 1)));
}
