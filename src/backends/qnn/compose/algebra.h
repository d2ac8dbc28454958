// Element-wise steps of a formula. Operands broadcast as in NumPy, at any rank.

#ifndef TAP_BACKENDS_QNN_COMPOSE_ALGEBRA_H
#define TAP_BACKENDS_QNN_COMPOSE_ALGEBRA_H

#include "backends/qnn/compose/term.h"

// Keeps an element-wise op of which only the type, result type, inputs and parameters are set.
tap_term *tap_pointwise(tap_term op);

// `type` is a QNN op. The result has the type of the first operand, or for a comparison bool.
tap_term *tap_unary(const char *type, tap_term *x);
tap_term *tap_binary(const char *type, tap_term *a, tap_term *b);
tap_term *tap_compared(const char *type, tap_term *a, tap_term *b);

tap_term *tap_plus(tap_term *a, tap_term *b);
tap_term *tap_minus(tap_term *a, tap_term *b);
tap_term *tap_times(tap_term *a, tap_term *b);
tap_term *tap_over(tap_term *a, tap_term *b);
// The same for a divisor that may be anywhere in FP16's range, if the node needs that.
tap_term *tap_over_any(tap_term *a, tap_term *b);
// These two add no op where the number changes nothing.
tap_term *tap_shifted(tap_term *x, double offset);
tap_term *tap_scaled(tap_term *x, double factor);

tap_term *tap_magnitude(tap_term *x);
tap_term *tap_root(tap_term *x);
tap_term *tap_below(tap_term *x, double limit);
tap_term *tap_above(tap_term *x, double limit);
tap_term *tap_equal_to(tap_term *x, double number);
tap_term *tap_chosen(tap_term *condition, tap_term *if_true, tap_term *if_false);
// `x` where the condition holds.
tap_term *tap_or_minus_infinity(tap_term *condition, tap_term *x);
// For floats. Either bound may be infinite.
tap_term *tap_clamped(tap_term *x, double low, double high);
// For the node's first operand: the tiny constant that keeps it above zero, or 0.
double tap_floor_of(const tap_term *x);
// `y`, a function of `x`, but `at_floor` where `x` is at that floor, which FP16 cannot hold.
tap_term *tap_with_floor(tap_term *x, tap_term *y, double at_floor);

// As Cast converts.
tap_term *tap_converted(tap_term *x, tap_dtype dtype);
// Wraps an integer, which is held in 32 bits, into the range of its own type.
tap_term *tap_wrapped(tap_term *x);

#endif
