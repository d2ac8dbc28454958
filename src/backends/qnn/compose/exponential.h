// Exponentials and logarithms, as steps of a formula.

#ifndef TAP_BACKENDS_QNN_COMPOSE_EXPONENTIAL_H
#define TAP_BACKENDS_QNN_COMPOSE_EXPONENTIAL_H

#include "backends/qnn/compose/algebra.h"

// Right however low `x` is.
tap_term *tap_exp(tap_term *x);
// Minus infinity at zero, for a node that needs the workaround TAP_GUARD_LOG.
tap_term *tap_log(tap_term *x);
// `logarithm`, which is that of the sum of `terms` over `axes`, while `sum` is small. Past that the
// same from their mean, which HTP adds up in a wider type.
tap_term *tap_unless_sum_overflows(tap_term *sum, tap_term *logarithm, tap_term *terms,
                                   unsigned axes);
// These two keep their digits near zero.
tap_term *tap_expm1(tap_term *x);
tap_term *tap_log1p(tap_term *x);

enum { TAP_SERIES_LENGTH = 5 };

// Near zero, the power series with these coefficients of x, x^2 and so on. Elsewhere `far`.
tap_term *tap_series_near_zero(tap_term *x, const double coefficients[TAP_SERIES_LENGTH],
                               tap_term *far);

#endif
