// Add, Sub, Mul, Div, Pow, Sum, Max, Min and Mean.

#include <math.h>

#include "ops/elementwise/binary.h"

static double add(double a, double b) {
    return a + b;
}

static int64_t add_ints(int64_t a, int64_t b) {
    return (int64_t)((uint64_t)a + (uint64_t)b);
}

static double subtract(double a, double b) {
    return a - b;
}

static int64_t subtract_ints(int64_t a, int64_t b) {
    return (int64_t)((uint64_t)a - (uint64_t)b);
}

static double multiply(double a, double b) {
    return a * b;
}

static int64_t multiply_ints(int64_t a, int64_t b) {
    return (int64_t)((uint64_t)a * (uint64_t)b);
}

static double divide(double a, double b) {
    return a / b;
}

// Division by zero gives zero, as in NumPy. The lowest value over -1 wraps rather than traps.
static int64_t divide_ints(int64_t a, int64_t b) {
    if (b == 0 || b == -1) {
        return multiply_ints(a, b);
    }
    return a / b;
}

static int64_t divide_uint64(int64_t a, int64_t b) {
    return b ? (int64_t)((uint64_t)a / (uint64_t)b) : 0;
}

static int64_t power_ints(int64_t base, int64_t exponent) {
    if (exponent < 0 && base != 1 && base != -1) {
        return 0;
    }
    int64_t result = 1;
    for (uint64_t bits = (uint64_t)exponent; bits; bits >>= 1) {
        result = bits & 1 ? multiply_ints(result, base) : result;
        base = multiply_ints(base, base);
    }
    return result;
}

static double maximum(double a, double b) {
    return a > b || isnan(a) ? a : b;
}

static int64_t maximum_uint64(int64_t a, int64_t b) {
    return (uint64_t)a > (uint64_t)b ? a : b;
}

static double minimum(double a, double b) {
    return a < b || isnan(a) ? a : b;
}

static int64_t minimum_uint64(int64_t a, int64_t b) {
    return (uint64_t)a < (uint64_t)b ? a : b;
}

TAP_BINARY_OP(add, "Add", 2, 2, .real = add, .integer = add_ints);
TAP_BINARY_OP(sub, "Sub", 2, 2, .real = subtract, .integer = subtract_ints);
TAP_BINARY_OP(mul, "Mul", 2, 2, .real = multiply, .integer = multiply_ints);
TAP_BINARY_OP(div, "Div", 2, 2, .real = divide, .integer = divide_ints, .uint64 = divide_uint64);
TAP_BINARY_OP(pow, "Pow", 2, 2, .real = pow, .integer = power_ints, .mixes_types = true);
TAP_BINARY_OP(sum, "Sum", 1, TAP_ANY_NUMBER, .real = add, .integer = add_ints);
TAP_BINARY_OP(max, "Max", 1, TAP_ANY_NUMBER, .real = maximum, .integer = tap_max,
              .uint64 = maximum_uint64);
TAP_BINARY_OP(min, "Min", 1, TAP_ANY_NUMBER, .real = minimum, .integer = tap_min,
              .uint64 = minimum_uint64);

// The sum is kept in doubles, since it may overflow a type that the mean fits in.
static tap_status evaluate_mean(const tap_node *node, tap_arena *scratch) {
    const tap_tensor *y = tap_output(node, 0);
    const size_t count = tap_tensor_count(y);
    double *values = tap_broadcast_doubles(tap_input(node, 0), &y->shape, scratch);
    TAP_CHECK_ALLOC(values);
    tap_tensor total = tap_tensor_plain(TAP_FLOAT64, &y->shape);
    total.data = values;
    for (size_t i = 1; i < node->input_count; i++) {
        tap_apply_binary(node->op->detail, &total, tap_input(node, i), &total);
    }
    for (size_t i = 0; i < count; i++) {
        values[i] /= (double)node->input_count;
    }
    tap_set_doubles(y, values);
    return NULL;
}

const tap_op tap_op_mean = {
    .name = "Mean",
    .inputs = {1, TAP_ANY_NUMBER},
    .flags = TAP_OP_CHEAP,
    .infer = tap_infer_binary,
    .evaluate = evaluate_mean,
    .detail = &(const tap_binary_math){.real = add},
};
