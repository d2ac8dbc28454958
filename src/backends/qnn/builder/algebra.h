// Element-wise steps of a formula. Operands broadcast as in NumPy, at any rank.

#ifndef TAP_BACKENDS_QNN_BUILDER_ALGEBRA_H
#define TAP_BACKENDS_QNN_BUILDER_ALGEBRA_H

#include "backends/qnn/builder/expr.h"

// Keeps an element-wise op of which only the type, result type, inputs and parameters are set.
tap_expr *tap_pointwise(tap_expr op);

// `type` is a QNN op. The result has the type of the first operand, or for a comparison bool.
tap_expr *tap_unary(const char *type, tap_expr *x);
tap_expr *tap_binary(const char *type, tap_expr *a, tap_expr *b);
tap_expr *tap_compared(const char *type, tap_expr *a, tap_expr *b);

tap_expr *tap_plus(tap_expr *a, tap_expr *b);
tap_expr *tap_minus(tap_expr *a, tap_expr *b);
tap_expr *tap_times(tap_expr *a, tap_expr *b);
tap_expr *tap_over(tap_expr *a, tap_expr *b);
// The same for a divisor that may be anywhere in FP16's range, if the node needs that.
tap_expr *tap_over_any(tap_expr *a, tap_expr *b);
// These two add no op where the number changes nothing.
tap_expr *tap_shifted(tap_expr *x, double offset);
tap_expr *tap_scaled(tap_expr *x, double factor);

// Rounds down, as a float.
tap_expr *tap_floored(tap_expr *x);
tap_expr *tap_larger(tap_expr *a, tap_expr *b);
tap_expr *tap_smaller(tap_expr *a, tap_expr *b);
// Of two conditions. NULL stands for one that always holds, and only `a` may be that.
tap_expr *tap_both(tap_expr *a, tap_expr *b);
tap_expr *tap_less(tap_expr *a, tap_expr *b);
tap_expr *tap_magnitude(tap_expr *x);
tap_expr *tap_root(tap_expr *x);
tap_expr *tap_below(tap_expr *x, double limit);
tap_expr *tap_above(tap_expr *x, double limit);
tap_expr *tap_equal_to(tap_expr *x, double number);
tap_expr *tap_chosen(tap_expr *condition, tap_expr *if_true, tap_expr *if_false);
// `x` where the condition holds.
tap_expr *tap_or_minus_infinity(tap_expr *condition, tap_expr *x);
// For floats. Either bound may be infinite.
tap_expr *tap_clamped(tap_expr *x, double low, double high);
// For the node's first operand: the tiny constant that keeps it above zero, or 0.
double tap_floor_of(const tap_expr *x);
// `y`, a function of `x`, but `at_floor` where `x` is at that floor, which FP16 cannot hold.
tap_expr *tap_with_floor(tap_expr *x, tap_expr *y, double at_floor);

// As Cast converts.
tap_expr *tap_converted(tap_expr *x, tap_dtype dtype);
// Wraps an integer, which is held in 32 bits, into the range of its own type.
tap_expr *tap_wrapped(tap_expr *x);

#endif
