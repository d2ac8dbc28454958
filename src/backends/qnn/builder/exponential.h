// Exponentials and logarithms, as steps of a formula.

#ifndef TAP_BACKENDS_QNN_BUILDER_EXPONENTIAL_H
#define TAP_BACKENDS_QNN_BUILDER_EXPONENTIAL_H

#include "backends/qnn/builder/algebra.h"

// Right however low `x` is.
tap_expr *tap_exp(tap_expr *x);
// Minus infinity at zero, for a node that needs the workaround TAP_GUARD_LOG.
tap_expr *tap_log(tap_expr *x);
// `logarithm`, which is that of the sum of `terms` over `axes`, while `sum` is small. Past that the
// same from their mean, which HTP adds up in a wider type.
tap_expr *tap_unless_sum_overflows(tap_expr *sum, tap_expr *logarithm, tap_expr *terms,
                                   unsigned axes);
// These two keep their digits near zero.
tap_expr *tap_expm1(tap_expr *x);
tap_expr *tap_log1p(tap_expr *x);

enum { TAP_SERIES_LENGTH = 5 };

// Near zero, the power series with these coefficients of x, x^2 and so on. Elsewhere `far`.
tap_expr *tap_series_near_zero(tap_expr *x, const double coefficients[TAP_SERIES_LENGTH],
                               tap_expr *far);

#endif
