// Element-wise maths with one input.

#include "ops/elementwise/unary.h"

#include <math.h>

static void apply_to_chunk(const tap_node *node, size_t offset, size_t count) {
    const tap_unary_math *math = node->op->detail;
    const tap_run x = tap_tensor_run(tap_input(node, 0), offset);
    const tap_run y = tap_tensor_run(tap_output(node, 0), offset);
    if (math->integer && !tap_dtype_is_float(x.dtype)) {
        int64_t (*const function)(int64_t) =
            x.dtype == TAP_UINT64 && math->uint64 ? math->uint64 : math->integer;
        int64_t values[TAP_CHUNK];
        tap_load_ints(x, count, values);
        for (size_t i = 0; i < count; i++) {
            values[i] = function(values[i]);
        }
        tap_store_ints(y, count, values);
        return;
    }
    double values[TAP_CHUNK];
    tap_load_doubles(x, count, values);
    for (size_t i = 0; i < count; i++) {
        values[i] = tap_unary_apply(math, values[i], node->params);
    }
    tap_store_doubles(y, count, values);
}

tap_status tap_evaluate_unary(const tap_node *node, tap_arena *scratch) {
    (void)scratch;
    const size_t count = tap_tensor_count(tap_output(node, 0));
    for (size_t done = 0; done < count; done += TAP_CHUNK) {
        apply_to_chunk(node, done, tap_min_size(TAP_CHUNK, count - done));
    }
    return NULL;
}

static double negate(double x) {
    return -x;
}

static int64_t negate_int(int64_t x) {
    return (int64_t)(0 - (uint64_t)x);
}

static int64_t absolute_int(int64_t x) {
    return x < 0 ? negate_int(x) : x;
}

static int64_t unchanged(int64_t x) {
    return x;
}

// Zeros and NaN stay as they are.
static double sign(double x) {
    return x == 0 || isnan(x) ? x : copysign(1, x);
}

static int64_t sign_int(int64_t x) {
    return tap_clamp(x, -1, 1);
}

static int64_t sign_uint64(int64_t x) {
    return x != 0;
}

static double is_false(double x) {
    return x == 0;
}

static double reciprocal(double x) {
    return 1 / x;
}

#define CHEAP(symbol, op_name, ...)                                                                \
    const tap_op tap_op_##symbol = {                                                               \
        .name = (op_name), .flags = TAP_OP_CHEAP, TAP_UNARY(__VA_ARGS__)}
#define COSTLY(symbol, op_name, function)                                                          \
    const tap_op tap_op_##symbol = {.name = (op_name), TAP_UNARY(.real = (function))}

CHEAP(abs, "Abs", .real = fabs, .integer = absolute_int, .uint64 = unchanged);
CHEAP(ceil, "Ceil", .real = ceil);
CHEAP(floor, "Floor", .real = floor);
CHEAP(logical_not, "Not", .real = is_false);
CHEAP(neg, "Neg", .real = negate, .integer = negate_int);
CHEAP(reciprocal, "Reciprocal", .real = reciprocal);
CHEAP(round, "Round", .real = nearbyint);
CHEAP(sign, "Sign", .real = sign, .integer = sign_int, .uint64 = sign_uint64);
CHEAP(sqrt, "Sqrt", .real = sqrt);
COSTLY(acos, "Acos", acos);
COSTLY(acosh, "Acosh", acosh);
COSTLY(asin, "Asin", asin);
COSTLY(asinh, "Asinh", asinh);
COSTLY(atan, "Atan", atan);
COSTLY(atanh, "Atanh", atanh);
COSTLY(cos, "Cos", cos);
COSTLY(cosh, "Cosh", cosh);
COSTLY(erf, "Erf", erf);
COSTLY(exp, "Exp", exp);
COSTLY(expm1, "Expm1", expm1);
COSTLY(log, "Log", log);
COSTLY(log1p, "Log1p", log1p);
COSTLY(sin, "Sin", sin);
COSTLY(sinh, "Sinh", sinh);
COSTLY(tan, "Tan", tan);
COSTLY(tanh, "Tanh", tanh);
