#include "ops/reduction/reduce.h"

#include <math.h>

#include "ops/elementwise/binary.h"

typedef struct reduction {
    double (*real_values)(const double *values, size_t count);
    // If set, integers are folded exactly with this op's maths, rather than through doubles.
    const tap_op *fold;
    int64_t (*term)(int64_t value, tap_dtype dtype); // if set, what is folded for each value
} reduction;

tap_status tap_reduce_axes(const tap_node *node, unsigned *axes) {
    const tap_reduce_params *params = node->params;
    const int rank = tap_input(node, 0)->shape.rank;
    tap_shape given;
    TAP_TRY(tap_read_list(tap_optional_input(node, 1), &given));
    *axes = 0;
    for (int i = 0; i < given.rank; i++) {
        int axis = 0; // it may repeat an earlier one
        TAP_TRY(tap_axis_resolve(given.dims[i], rank, &axis));
        *axes |= 1U << axis;
    }
    if (!*axes && !params->noop_with_empty_axes) {
        *axes = (1U << rank) - 1;
    }
    return NULL;
}

static tap_status infer(const tap_node *node) {
    const tap_reduce_params *params = node->params;
    const tap_tensor *x = tap_input(node, 0);
    unsigned axes = 0;
    TAP_TRY(tap_reduce_axes(node, &axes));
    tap_shape shape = {0};
    for (int axis = 0; axis < x->shape.rank; axis++) {
        if (!(axes >> axis & 1)) {
            shape.dims[shape.rank++] = x->shape.dims[axis];
        } else if (params->keepdims) {
            shape.dims[shape.rank++] = 1;
        }
    }
    tap_declare(node, 0, x->dtype, &shape);
    return NULL;
}

// Copies `x` as `dtype` with the reduced axes last, so that each result has a contiguous source.
static void *regroup(const tap_tensor *x, unsigned axes, tap_dtype dtype, tap_arena *scratch) {
    const tap_view original = tap_tensor_view(x);
    tap_view view = original;
    tap_shape shape = {0};
    for (unsigned is_reduced = 0; is_reduced < 2; is_reduced++) {
        for (int axis = 0; axis < x->shape.rank; axis++) {
            if ((axes >> axis & 1) == is_reduced) {
                view.strides[shape.rank] = original.strides[axis];
                shape.dims[shape.rank++] = x->shape.dims[axis];
            }
        }
    }
    tap_tensor grouped = tap_tensor_plain(dtype, &shape);
    grouped.data = tap_arena_data(scratch, tap_tensor_bytes(&grouped));
    if (grouped.data) {
        tap_copy_view(&shape, view, tap_tensor_view(&grouped));
    }
    return grouped.data;
}

static int64_t fold_integers(const reduction *how, tap_dtype dtype, const int64_t *values,
                             size_t count) {
    const tap_integer_function fold = tap_binary_integer(how->fold->detail, dtype);
    int64_t result = 0;
    for (size_t i = 0; i < count; i++) {
        const int64_t term = how->term ? how->term(values[i], dtype) : values[i];
        result = i ? fold(result, term) : term;
    }
    return result;
}

static tap_status evaluate(const tap_node *node, tap_arena *scratch) {
    const reduction *how = node->op->detail;
    const tap_tensor *x = tap_input(node, 0);
    const tap_tensor *y = tap_output(node, 0);
    unsigned axes = 0;
    TAP_TRY(tap_reduce_axes(node, &axes));
    const size_t results = tap_tensor_count(y);
    const size_t length = tap_tensor_count(x) / results;
    const bool is_float = tap_dtype_is_float(x->dtype);
    const bool is_exact = how->fold && !is_float && length;
    const void *grouped = regroup(x, axes, is_exact ? TAP_INT64 : TAP_FLOAT64, scratch);
    TAP_CHECK_ALLOC(grouped);
    for (size_t i = 0; i < results; i++) {
        if (is_exact) {
            const int64_t *values = (const int64_t *)grouped + i * length;
            tap_set_int(y, i, fold_integers(how, x->dtype, values, length));
            continue;
        }
        double result = how->real_values((const double *)grouped + i * length, length);
        if (!is_float && isinf(result)) {
            result = result < 0 ? tap_dtype_lowest(y->dtype) : tap_dtype_highest(y->dtype);
        }
        tap_set_real(y, i, result);
    }
    return NULL;
}

static double fold_floats(const tap_op *op, double result, const double *values, size_t count) {
    const tap_binary_math *math = op->detail;
    for (size_t i = 0; i < count; i++) {
        result = math->real(result, values[i]);
    }
    return result;
}

static double sum(const double *values, size_t count) {
    double total = 0;
    for (size_t i = 0; i < count; i++) {
        total += values[i];
    }
    return total;
}

static double mean(const double *values, size_t count) {
    return sum(values, count) / (double)count;
}

static double product(const double *values, size_t count) {
    return fold_floats(&tap_op_mul, 1, values, count);
}

static double largest(const double *values, size_t count) {
    return fold_floats(&tap_op_max, -INFINITY, values, count);
}

static double smallest(const double *values, size_t count) {
    return fold_floats(&tap_op_min, INFINITY, values, count);
}

static double sum_of_magnitudes(const double *values, size_t count) {
    double total = 0;
    for (size_t i = 0; i < count; i++) {
        total += fabs(values[i]);
    }
    return total;
}

static int64_t magnitude(int64_t value, tap_dtype dtype) {
    return value < 0 && dtype != TAP_UINT64 ? (int64_t)(0 - (uint64_t)value) : value;
}

static double sum_of_squares(const double *values, size_t count) {
    double total = 0;
    for (size_t i = 0; i < count; i++) {
        total += values[i] * values[i];
    }
    return total;
}

static int64_t square(int64_t value, tap_dtype dtype) {
    (void)dtype;
    return (int64_t)((uint64_t)value * (uint64_t)value);
}

static double norm(const double *values, size_t count) {
    return sqrt(sum_of_squares(values, count));
}

static double log_sum(const double *values, size_t count) {
    return log(sum(values, count));
}

static double log_sum_exp(const double *values, size_t count) {
    const double peak = largest(values, count);
    if (!isfinite(peak)) {
        return peak;
    }
    double total = 0;
    for (size_t i = 0; i < count; i++) {
        total += exp(values[i] - peak);
    }
    return peak + log(total);
}

static const tap_field fields[] = {
    TAP_FIELD(tap_reduce_params, keepdims),
    TAP_FIELD(tap_reduce_params, noop_with_empty_axes),
    {0},
};

#define REDUCTION(symbol, op_name, ...)                                                            \
    const tap_op tap_op_##symbol = {                                                               \
        .name = (op_name),                                                                         \
        .inputs = {1, 2},                                                                          \
        .flags = TAP_OP_SHRINKS,                                                                   \
        .shape_inputs = TAP_INPUT(1),                                                              \
        .fields = fields,                                                                          \
        TAP_PARAMS(tap_reduce_params, .keepdims = 1),                                              \
        .infer = infer,                                                                            \
        .evaluate = evaluate,                                                                      \
        .detail = &(const reduction){__VA_ARGS__},                                                 \
    }

REDUCTION(reduce_l1, "ReduceL1", .real_values = sum_of_magnitudes, .fold = &tap_op_add,
          .term = magnitude);
REDUCTION(reduce_l2, "ReduceL2", .real_values = norm);
REDUCTION(reduce_log_sum, "ReduceLogSum", .real_values = log_sum);
REDUCTION(reduce_log_sum_exp, "ReduceLogSumExp", .real_values = log_sum_exp);
REDUCTION(reduce_max, "ReduceMax", .real_values = largest, .fold = &tap_op_max);
REDUCTION(reduce_mean, "ReduceMean", .real_values = mean);
REDUCTION(reduce_min, "ReduceMin", .real_values = smallest, .fold = &tap_op_min);
REDUCTION(reduce_prod, "ReduceProd", .real_values = product, .fold = &tap_op_mul);
REDUCTION(reduce_sum, "ReduceSum", .real_values = sum, .fold = &tap_op_add);
REDUCTION(reduce_sum_square, "ReduceSumSquare", .real_values = sum_of_squares, .fold = &tap_op_add,
          .term = square);
