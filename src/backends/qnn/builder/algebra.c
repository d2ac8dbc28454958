#include "backends/qnn/builder/algebra.h"

#include <math.h>
#include <string.h>

#include "backends/qnn/builder/moves.h"
#include "base/half.h"
#include "base/numbers.h"
#include "plan/facts/facts.h"

enum { LONGEST_ROW = 4096 };

// An input that is absent counts as a scalar.
static const tap_shape *shape_of_input(const tap_expr *op, size_t i) {
    static const tap_shape scalar = {0};
    const tap_expr *input = op->inputs[i];
    return input ? &input->shape : &scalar;
}

static int64_t size_from_end(const tap_shape *shape, int back) {
    return back <= shape->rank ? shape->dims[shape->rank - back] : 1;
}

static tap_shape broadcast_shape(const tap_expr *op) {
    tap_shape shape = {0};
    for (size_t i = 0; i < TAP_COUNT_OF(op->inputs); i++) {
        const tap_shape *own = shape_of_input(op, i);
        shape = tap_shape_pad(&shape, own->rank);
        for (int back = 1; back <= shape.rank; back++) {
            int64_t *size = &shape.dims[shape.rank - back];
            *size = tap_max(*size, size_from_end(own, back));
        }
    }
    return shape;
}

// One bit for each input that is repeated along an axis.
static unsigned repeated_inputs(const tap_expr *op, int back) {
    unsigned bits = 0;
    for (size_t i = 0; i < TAP_COUNT_OF(op->inputs); i++) {
        bits |= size_from_end(shape_of_input(op, i), back) == 1 ? 1U << i : 0;
    }
    return bits;
}

// The shape of an input or of the result, once neighbouring axes that broadcast alike are one.
static tap_shape merged_shape(const tap_expr *op, const tap_shape *shape) {
    tap_shape merged = {0};
    unsigned previous = ~0U;
    for (int back = op->shape.rank; back > 0; back--) {
        if (size_from_end(&op->shape, back) == 1) {
            continue;
        }
        if (repeated_inputs(op, back) != previous) {
            previous = repeated_inputs(op, back);
            merged.dims[merged.rank++] = 1;
        }
        merged.dims[merged.rank - 1] *= size_from_end(shape, back);
    }
    return tap_shape_pad(&merged, 1);
}

// The same, with a long last axis cut into rows: HTP's time to prepare grows with its square.
static tap_shape working_shape(const tap_expr *op, const tap_shape *shape) {
    const tap_shape whole = merged_shape(op, &op->shape);
    const int64_t length = whole.dims[whole.rank - 1];
    tap_shape own = merged_shape(op, shape);
    if (length <= LONGEST_ROW || whole.rank >= TAP_QNN_SAFE_RANK) {
        return own;
    }
    int64_t row = LONGEST_ROW / 4;
    while (length % row) {
        row--;
    }
    const bool is_repeated = own.dims[own.rank - 1] == 1;
    own.dims[own.rank - 1] = is_repeated ? 1 : length / row;
    own.dims[own.rank++] = is_repeated ? 1 : row;
    return own;
}

// HTP tiles each sample of a batch by itself, and takes minutes to prepare thousands of such tiles.
static bool is_batch_of_pixels(const tap_shape *shape) {
    enum { FEWEST_SAMPLES = 8 };
    return shape->rank == 4 && shape->dims[0] >= FEWEST_SAMPLES && shape->dims[2] == 1 &&
           (shape->dims[1] == 1 || shape->dims[3] == 1);
}

// Whether the operands are of one size, yet each is repeated, as in an outer product.
static bool is_square(const tap_expr *op) {
    const size_t count = tap_shape_count(&op->inputs[0]->shape);
    return op->inputs[1] && tap_shape_count(&op->inputs[1]->shape) == count &&
           count < tap_shape_count(&op->shape);
}

// A Gather that changes nothing keeps HTP from moving the reshapes of both operands past the op.
static tap_expr *keep_broadcast(tap_expr *op) {
    if (is_square(op) && strcmp(op->type, "ElementWiseMultiply") == 0 &&
        tap_is_avoided(op, TAP_SEPARATE_OUTER_PRODUCT)) {
        tap_expr *x = op->inputs[1];
        int axis = x->shape.rank - 1;
        while (x->shape.dims[axis] == 1) {
            axis--;
        }
        op->inputs[1] = tap_taken_evenly(x, axis, 0, 1, x->shape.dims[axis]);
    }
    return tap_expr_keep(op);
}

tap_expr *tap_pointwise(tap_expr op) {
    op.builder = op.inputs[0]->builder;
    op.shape = broadcast_shape(&op);
    if (op.shape.rank <= TAP_QNN_SAFE_RANK && size_from_end(&op.shape, 1) <= LONGEST_ROW &&
        !is_batch_of_pixels(&op.shape)) {
        return keep_broadcast(&op);
    }
    tap_expr merged = op;
    merged.shape = working_shape(&op, &op.shape);
    for (size_t i = 0; i < TAP_COUNT_OF(op.inputs) && op.inputs[i]; i++) {
        merged.inputs[i] = tap_viewed(op.inputs[i], working_shape(&op, shape_of_input(&op, i)));
    }
    return tap_viewed(keep_broadcast(&merged), op.shape);
}

tap_expr *tap_unary(const char *type, tap_expr *x) {
    return tap_pointwise((tap_expr){.type = type, .dtype = x->dtype, .inputs = {x}});
}

tap_expr *tap_binary(const char *type, tap_expr *a, tap_expr *b) {
    return tap_pointwise((tap_expr){.type = type, .dtype = a->dtype, .inputs = {a, b}});
}

tap_expr *tap_compared(const char *type, tap_expr *a, tap_expr *b) {
    return tap_pointwise((tap_expr){.type = type, .dtype = TAP_BOOL, .inputs = {a, b}});
}

tap_expr *tap_plus(tap_expr *a, tap_expr *b) {
    return tap_binary("ElementWiseAdd", a, b);
}

tap_expr *tap_minus(tap_expr *a, tap_expr *b) {
    return tap_binary("ElementWiseSubtract", a, b);
}

tap_expr *tap_times(tap_expr *a, tap_expr *b) {
    return tap_binary("ElementWiseMultiply", a, b);
}

tap_expr *tap_over(tap_expr *a, tap_expr *b) {
    return tap_binary("ElementWiseDivide", a, b);
}

// Both sides are scaled by a power of two that brings the divisor to where HTP can use it.
tap_expr *tap_over_any(tap_expr *a, tap_expr *b) {
    if (!tap_is_avoided(b, TAP_SCALE_DIVISOR)) {
        return tap_over(a, b);
    }
    tap_expr *size = tap_magnitude(b);
    tap_expr *up = tap_chosen(tap_below(size, TAP_SMALLEST_NORMAL_HALF), tap_number(b, 1024),
                              tap_number(b, 1));
    tap_expr *scale = tap_chosen(tap_below(size, TAP_LARGEST_DIVISOR), up, tap_number(b, 0.125));
    return tap_over(tap_times(a, scale), tap_times(b, scale));
}

tap_expr *tap_shifted(tap_expr *x, double offset) {
    return offset == 0 ? x : tap_plus(x, tap_number(x, offset));
}

tap_expr *tap_scaled(tap_expr *x, double factor) {
    return factor == 1 ? x : tap_times(x, tap_number(x, factor));
}

tap_expr *tap_floored(tap_expr *x) {
    return tap_unary("ElementWiseFloor", x);
}

tap_expr *tap_larger(tap_expr *a, tap_expr *b) {
    return tap_binary("ElementWiseMaximum", a, b);
}

tap_expr *tap_smaller(tap_expr *a, tap_expr *b) {
    return tap_binary("ElementWiseMinimum", a, b);
}

tap_expr *tap_both(tap_expr *a, tap_expr *b) {
    return a ? tap_binary("ElementWiseAnd", a, b) : b;
}

tap_expr *tap_less(tap_expr *a, tap_expr *b) {
    return tap_compared("ElementWiseLess", a, b);
}

tap_expr *tap_magnitude(tap_expr *x) {
    return tap_unary("ElementWiseAbs", x);
}

tap_expr *tap_root(tap_expr *x) {
    return tap_unary("ElementWiseSquareRoot", x);
}

tap_expr *tap_below(tap_expr *x, double limit) {
    return tap_less(x, tap_number(x, limit));
}

tap_expr *tap_above(tap_expr *x, double limit) {
    return tap_compared("ElementWiseGreater", x, tap_number(x, limit));
}

tap_expr *tap_equal_to(tap_expr *x, double number) {
    return tap_compared("ElementWiseEqual", x, tap_number(x, number));
}

tap_expr *tap_chosen(tap_expr *condition, tap_expr *if_true, tap_expr *if_false) {
    if (if_true->dtype == TAP_BOOL) {
        tap_expr *otherwise = tap_unary("ElementWiseNot", condition);
        return tap_binary("ElementWiseOr", tap_binary("ElementWiseAnd", condition, if_true),
                          tap_binary("ElementWiseAnd", otherwise, if_false));
    }
    return tap_pointwise((tap_expr){.type = "ElementWiseSelect",
                                    .dtype = if_true->dtype,
                                    .inputs = {condition, if_true, if_false}});
}

// No constant is infinite, but -65536 has the bits of minus infinity, and a sum can reach it.
tap_expr *tap_or_minus_infinity(tap_expr *condition, tap_expr *x) {
    tap_expr *half = tap_number(x, -32768);
    return tap_plus(tap_chosen(condition, x, half), tap_chosen(condition, tap_number(x, 0), half));
}

tap_expr *tap_clamped(tap_expr *x, double low, double high) {
    const double limit = tap_dtype_highest(TAP_FLOAT16);
    return tap_pointwise(
        (tap_expr){.type = "ReluMinMax",
                   .dtype = x->dtype,
                   .inputs = {x},
                   .params = {TAP_QNN_SCALAR("min_value", TAP_FLOAT32, fmax(low, -limit)),
                              TAP_QNN_SCALAR("max_value", TAP_FLOAT32, fmin(high, limit))}});
}

// Reinterprets the elements that HTP holds as another type, without converting them.
static tap_expr *relabelled(tap_expr *x, tap_dtype dtype) {
    return tap_expr_keep(&(tap_expr){x->builder, dtype, x->shape, .inputs = {x}});
}

static bool is_narrow_integer(tap_dtype dtype) {
    return tap_qnn_storage_type(dtype) == TAP_INT32 && tap_dtype_bits(dtype) < 32;
}

// Whichever way HTP rounds the quotient, the remainder is off by at most one period, which is then
// corrected.
tap_expr *tap_wrapped(tap_expr *x) {
    if (!is_narrow_integer(x->dtype)) {
        return x;
    }
    const double period = ldexp(1, (int)tap_dtype_bits(x->dtype));
    tap_expr *wide = relabelled(x, TAP_INT32);
    tap_expr *rest = tap_minus(wide, tap_scaled(tap_over(wide, tap_number(wide, period)), period));
    rest = tap_chosen(tap_below(rest, tap_dtype_lowest(x->dtype)), tap_shifted(rest, period), rest);
    rest =
        tap_chosen(tap_above(rest, tap_dtype_highest(x->dtype)), tap_shifted(rest, -period), rest);
    return relabelled(rest, x->dtype);
}

static bool holds_all_of(tap_dtype wider, tap_dtype dtype) {
    return tap_dtype_lowest(wider) <= tap_dtype_lowest(dtype) &&
           tap_dtype_highest(wider) >= tap_dtype_highest(dtype);
}

tap_expr *tap_converted(tap_expr *x, tap_dtype dtype) {
    tap_expr *y = relabelled(x, dtype);
    if (tap_qnn_storage_type(x->dtype) != tap_qnn_storage_type(dtype)) {
        y = dtype == TAP_BOOL
                ? tap_compared("ElementWiseNotEqual", x, tap_number(x, 0))
                : tap_pointwise((tap_expr){.type = "Cast", .dtype = dtype, .inputs = {x}});
    }
    // Max with this bound changes no FP16 number, but separates the two Casts, which HTP would
    // otherwise cancel.
    if (tap_dtype_is_float(x->dtype) && tap_qnn_storage_type(dtype) == TAP_INT32 &&
        tap_is_avoided(x, TAP_KEEP_TRUNCATION)) {
        y = relabelled(y, TAP_INT32);
        y = relabelled(tap_larger(y, tap_number(y, -0x1p20)), dtype);
    }
    return holds_all_of(dtype, x->dtype) ? y : tap_wrapped(y);
}

tap_expr *tap_with_floor(tap_expr *x, tap_expr *y, double at_floor) {
    const double held = tap_half_to_float(tap_half_from_real(tap_floor_of(x)));
    return tap_chosen(tap_above(x, held), y, tap_number(y, at_floor));
}

double tap_floor_of(const tap_expr *x) {
    return tap_is_avoided(x, TAP_KEEP_FLOOR) ? tap_facts_of(x->builder->node->inputs[0])->floor : 0;
}
