// The machinery of element-wise ops that broadcast two or more inputs.

#ifndef TAP_OPS_ELEMENTWISE_BINARY_H
#define TAP_OPS_ELEMENTWISE_BINARY_H

#include "ops/rules.h"

typedef int64_t (*tap_integer_function)(int64_t a, int64_t b);

// The `detail` of such an op.
typedef struct tap_binary_math {
    double (*real)(double a, double b); // NULL if floats are refused
    tap_integer_function integer;       // must wrap rather than overflow
    tap_integer_function uint64;        // NULL if `integer` is right for uint64 too
    bool gives_bool;
    bool mixes_types;
} tap_binary_math;

static inline tap_integer_function tap_binary_integer(const tap_binary_math *math,
                                                      tap_dtype dtype) {
    return dtype == TAP_UINT64 && math->uint64 ? math->uint64 : math->integer;
}

TAP_MUST_USE tap_status tap_infer_binary(const tap_node *node);
// With more than two inputs, folds from the left.
TAP_MUST_USE tap_status tap_evaluate_binary(const tap_node *node, tap_arena *scratch);
// Sets `y` to `math` of `a` and `b`, which broadcast to it. `a` may be `y`.
void tap_apply_binary(const tap_binary_math *math, const tap_tensor *a, const tap_tensor *b,
                      const tap_tensor *y);

// Defines a record. The last arguments initialise its tap_binary_math.
#define TAP_BINARY_OP(symbol, op_name, least, most, ...)                                           \
    const tap_op tap_op_##symbol = {                                                               \
        .name = (op_name),                                                                         \
        .inputs = {least, most},                                                                   \
        .flags = TAP_OP_CHEAP,                                                                     \
        .infer = tap_infer_binary,                                                                 \
        .evaluate = tap_evaluate_binary,                                                           \
        .detail = &(const tap_binary_math){__VA_ARGS__},                                           \
    }

typedef struct tap_mod_params {
    int64_t fmod;
} tap_mod_params;

#endif
