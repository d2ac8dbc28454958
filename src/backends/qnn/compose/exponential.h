// Exponentials and logarithms, as steps of a formula.

#ifndef TAP_BACKENDS_QNN_COMPOSE_EXPONENTIAL_H
#define TAP_BACKENDS_QNN_COMPOSE_EXPONENTIAL_H

#include "backends/qnn/compose/algebra.h"

// Right however low `x` is.
tap_term *tap_exp(tap_term *x);
// Minus infinity at zero, for a node that needs the workaround TAP_GUARD_LOG.
tap_term *tap_log(tap_term *x);
// These two keep their digits near zero.
tap_term *tap_expm1(tap_term *x);
tap_term *tap_log1p(tap_term *x);

enum { TAP_SERIES_LENGTH = 5 };

// Near zero, the power series with these coefficients of x, x^2 and so on. Elsewhere `far`.
tap_term *tap_series_near_zero(tap_term *x, const double coefficients[TAP_SERIES_LENGTH],
                               tap_term *far);

#endif
