// Kernels written once for every instruction set. Include a simd.h, and then this.

#ifndef TAP_KERNELS_VECTOR_TABLE_H
#define TAP_KERNELS_VECTOR_TABLE_H

#include "kernels/vector/attention.h"
#include "kernels/vector/columns.h"
#include "kernels/vector/depthwise.h"
#include "kernels/vector/elementwise.h"
#include "kernels/vector/f16.h"
#include "kernels/vector/gemm.h"
#include "kernels/vector/halves.h"
#include "kernels/vector/interleave.h"
#include "kernels/vector/pool.h"
#include "kernels/vector/quantize.h"
#include "kernels/vector/rows.h"
#include "kernels/vector/thin.h"
#include "kernels/vector/transpose.h"
#include "kernels/vector/winograd.h"

// Initialises all of a tap_kernels but its narrow GEMMs.
// clang-format off
#define VECTOR_KERNELS \
    .floats = {gemm_floats, FLOAT_MR, TAP_FLOAT32, {TAP_PANELS_FLOATS, NR}}, \
    .thin = {gemm_thin, THIN_MR, TAP_FLOAT32, {TAP_PANELS_FLOATS, 1}}, \
    .halves = {gemm_halves, 1, TAP_FLOAT32, {TAP_PANELS_F16, TAP_UNIT_COLUMNS}}, \
    .lanes = LANES, \
    .winograd = {EACH_WINOGRAD_FORM(WINOGRAD_RECORD)}, \
    .depthwise = depthwise, \
    .interleave = interleave, \
    .max_pool = max_pool, \
    .sum_pool = sum_pool, \
    .energy = energy_of, \
    .resample = resample, \
    .unary = { \
        [TAP_UNARY_CLAMP] = map_clamp, \
        [TAP_UNARY_AFFINE] = map_affine, \
        [TAP_UNARY_FAKE_QUANTIZE] = map_fake_quantize, \
        [TAP_UNARY_ABS] = map_abs, \
        [TAP_UNARY_SQUARE] = map_square, \
        [TAP_UNARY_RECIPROCAL] = map_reciprocal, \
        [TAP_UNARY_SQRT] = map_sqrt, \
        [TAP_UNARY_LEAKY_RELU] = map_leaky_relu, \
        [TAP_UNARY_HARD_SIGMOID] = map_hard_sigmoid, \
        [TAP_UNARY_HARD_SWISH] = map_hard_swish, \
        [TAP_UNARY_SIGMOID] = map_sigmoid, \
        [TAP_UNARY_SWISH] = map_swish, \
        [TAP_UNARY_TANH] = map_tanh, \
        [TAP_UNARY_GELU] = map_gelu, \
        [TAP_UNARY_GELU_TANH] = map_gelu_tanh, \
        [TAP_UNARY_ERF] = map_erf, \
        [TAP_UNARY_EXP] = map_exp, \
    }, \
    .binary = { \
        [TAP_BINARY_ADD] = zip_add, \
        [TAP_BINARY_SUB] = zip_sub, \
        [TAP_BINARY_MUL] = zip_mul, \
        [TAP_BINARY_DIV] = zip_div, \
        [TAP_BINARY_MAX] = zip_max, \
        [TAP_BINARY_MIN] = zip_min, \
        [TAP_BINARY_PRELU] = zip_prelu, \
    }, \
    .softmax = softmax, \
    .log_softmax = log_softmax, \
    .normalize = normalize, \
    .attention = {ATTENTION_KERNELS}, \
    .fold_row = fold_row, \
    .fold_columns = fold_columns, \
    .softmax_columns = softmax_columns, \
    .rescale = rescale, \
    .widen_range = widen_range, \
    .widen_f16 = widen_f16, \
    .widen_bf16 = widen_bf16, \
    .widen_blocks = widen_blocks, \
    .narrow_to_f16 = narrow_to_f16, \
    .encode = encode, \
    .decode = decode, \
    .encode_blocks = encode_blocks, \
    .expand_blocks4 = expand_blocks4, \
    .expand_blocks8 = expand_blocks8, \
    .transpose = transpose
// clang-format on

#endif
