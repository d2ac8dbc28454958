// The machinery of element-wise ops with one input.

#ifndef TAP_OPS_ELEMENTWISE_UNARY_H
#define TAP_OPS_ELEMENTWISE_UNARY_H

#include "ops/rules.h"

// The parameters of the activations that have any.
typedef struct tap_activation_params {
    float alpha;
    float beta;
    float gamma;
    float bias;
    float lambd;
    int approximate; // Gelu only: 1 for the tanh form
} tap_activation_params;

// The attributes of Gelu, which fill a tap_activation_params.
extern const tap_field tap_gelu_fields[];

// The `detail` of such an op. The first of these that is set, and suits the input, is used.
typedef struct tap_unary_math {
    int64_t (*uint64)(int64_t x);
    int64_t (*integer)(int64_t x);
    double (*real)(double x);
    double (*with_params)(double x, const void *params);
} tap_unary_math;

static inline double tap_unary_apply(const tap_unary_math *math, double x, const void *params) {
    return math->real ? math->real(x) : math->with_params(x, params);
}

// The output may have another type than the input.
TAP_MUST_USE tap_status tap_evaluate_unary(const tap_node *node, tap_arena *scratch);

// The members that all such records share. The arguments initialise its tap_unary_math.
#define TAP_UNARY(...)                                                                             \
    .inputs = {1, 1}, .infer = tap_infer_same, .evaluate = tap_evaluate_unary,                     \
    .detail = &(const tap_unary_math) {                                                            \
        __VA_ARGS__                                                                                \
    }

typedef struct tap_is_inf_params {
    int64_t detect_negative;
    int64_t detect_positive;
} tap_is_inf_params;

#endif
