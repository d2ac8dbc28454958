// Kernels written once for every instruction set. Include a simd.h, and then this.

#ifndef TAP_KERNELS_VECTOR_TABLE_H
#define TAP_KERNELS_VECTOR_TABLE_H

#include "kernels/vector/elementwise.h"
#include "kernels/vector/gemm.h"
#include "kernels/vector/narrow.h"
#include "kernels/vector/rows.h"
#include "kernels/vector/transpose.h"
#include "kernels/vector/window.h"

// clang-format off
#define VECTOR_KERNELS { \
    .gemm_rows = GEMM_ROWS, \
    .gemm_columns = GEMM_COLUMNS, \
    .gemm = gemm, \
    .depthwise = depthwise, \
    .max_pool = max_pool, \
    .sum_pool = sum_pool, \
    .unary = { \
        [TAP_UNARY_CLAMP] = map_clamp, \
        [TAP_UNARY_LEAKY_RELU] = map_leaky_relu, \
        [TAP_UNARY_HARD_SIGMOID] = map_hard_sigmoid, \
        [TAP_UNARY_HARD_SWISH] = map_hard_swish, \
        [TAP_UNARY_SIGMOID] = map_sigmoid, \
        [TAP_UNARY_TANH] = map_tanh, \
        [TAP_UNARY_GELU] = map_gelu, \
        [TAP_UNARY_GELU_TANH] = map_gelu_tanh, \
        [TAP_UNARY_ERF] = map_erf, \
        [TAP_UNARY_EXP] = map_exp, \
        [TAP_UNARY_SQRT] = map_sqrt, \
    }, \
    .binary = { \
        [TAP_BINARY_ADD] = zip_add, \
        [TAP_BINARY_SUB] = zip_sub, \
        [TAP_BINARY_MUL] = zip_mul, \
        [TAP_BINARY_DIV] = zip_div, \
    }, \
    .softmax = softmax, \
    .layer_norm = layer_norm, \
    .widen_halves = widen_halves, \
    .narrow_to_halves = narrow_to_halves, \
    .expand_int8 = expand_int8, \
    .expand_int4 = expand_int4, \
    .transpose = transpose, \
}
// clang-format on

#endif
