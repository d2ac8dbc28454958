// The Reduce ops.

#include <math.h>

#include "backends/qnn/builder/along.h"
#include "backends/qnn/builder/exponential.h"
#include "backends/qnn/lower/lowering.h"
#include "ops/reduction/reduce.h"

static tap_status stored_axes(const tap_node *node, unsigned *stored) {
    const tap_tensor *x = tap_input(node, 0);
    unsigned axes = 0;
    TAP_TRY(tap_reduce_axes(node, &axes));
    for (int axis = 0; axis < x->shape.rank; axis++) {
        *stored |= (axes >> axis & 1) << tap_stored_axis(x, axis);
    }
    return NULL;
}

static tap_expr *sum(tap_expr *x, unsigned axes) {
    return tap_reduced("ReduceSum", x, axes);
}

// No term exceeds 1, so scaling them keeps even the longest sum in range.
static tap_expr *log_sum_exp(tap_expr *x, unsigned axes) {
    enum { LARGEST_SUM = 32768 };
    tap_expr *peak = tap_reduced("ReduceMax", x, axes);
    const double length =
        (double)tap_shape_count(&x->shape) / (double)tap_shape_count(&peak->shape);
    const double scale = fmin(1, LARGEST_SUM / length);
    tap_expr *total = sum(tap_scaled(tap_exp(tap_minus(x, peak)), scale), axes);
    return tap_plus(peak, tap_shifted(tap_log(total), -log(scale)));
}

// HTP has no such reduction, so each step multiplies the two halves of an axis.
static tap_expr *product(tap_expr *x, unsigned axes) {
    for (int axis = 0; axis < x->shape.rank; axis++) {
        tap_expr *odd = NULL;
        for (int64_t size = axes >> axis & 1 ? x->shape.dims[axis] : 1; size > 1; size /= 2) {
            if (size % 2) {
                tap_expr *last = tap_sliced(x, axis, size - 1, 1);
                odd = odd ? tap_times(odd, last) : last;
            }
            x = tap_times(tap_sliced(x, axis, 0, size / 2),
                          tap_sliced(x, axis, size / 2, size / 2));
        }
        x = odd ? tap_times(x, odd) : x;
    }
    return x;
}

static tap_expr *composed(const tap_op *op, tap_expr *x, unsigned axes) {
    if (op == &tap_op_reduce_prod) {
        return product(x, axes);
    }
    if (op == &tap_op_reduce_l1) {
        return sum(tap_magnitude(x), axes);
    }
    if (op == &tap_op_reduce_sum_square) {
        return sum(tap_times(x, x), axes);
    }
    if (op == &tap_op_reduce_l2) {
        return tap_length(x, axes);
    }
    if (op == &tap_op_reduce_log_sum) {
        tap_expr *total = sum(x, axes);
        return tap_unless_sum_overflows(total, tap_log(total), x, axes);
    }
    return log_sum_exp(x, axes);
}

// Truth values are reduced as 0 and 1.
static tap_status lower_reduce(tap_qnn_builder *b, const tap_lowering *self) {
    unsigned axes = 0;
    TAP_TRY(stored_axes(b->node, &axes));
    tap_expr *x = tap_operand(b, 0);
    tap_expr *numbers = x->dtype == TAP_BOOL ? tap_converted(x, TAP_FLOAT32) : x;
    tap_expr *y = self->type ? tap_reduced(self->type, numbers, axes) : composed(self->op, x, axes);
    return tap_emit_output(tap_wrapped(tap_converted(y, x->dtype)), 0);
}

#define ANY_FORM TAP_IN_EITHER_LAYOUT, .takes_any_rank = true

const tap_lowering tap_reduction_lowerings[] = {
    {&tap_op_reduce_sum, "ReduceSum", lower_reduce, ANY_FORM, .takes_any_type = true},
    {&tap_op_reduce_max, "ReduceMax", lower_reduce, ANY_FORM, .takes_any_type = true},
    {&tap_op_reduce_min, "ReduceMin", lower_reduce, ANY_FORM, .takes_any_type = true},
    {&tap_op_reduce_mean, "ReduceMean", lower_reduce, ANY_FORM},
    {&tap_op_reduce_prod, NULL, lower_reduce, ANY_FORM},
    {&tap_op_reduce_l1, NULL, lower_reduce, ANY_FORM},
    {&tap_op_reduce_l2, NULL, lower_reduce, ANY_FORM},
    {&tap_op_reduce_sum_square, NULL, lower_reduce, ANY_FORM},
    {&tap_op_reduce_log_sum, NULL, lower_reduce, ANY_FORM},
    {&tap_op_reduce_log_sum_exp, NULL, lower_reduce, ANY_FORM},
    {0},
};
