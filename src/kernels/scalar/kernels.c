#include "kernels/scalar/simd.h"

#include "kernels/scalar/integer.h"
#include "kernels/vector/table.h"

const tap_kernels tap_kernels_scalar = {
    VECTOR_KERNELS,
    .codes = {gemm_codes, 1, GEMM_COLUMNS, TAP_INT8, .group = 1, .depth_step = 1},
    .blocks4 = {gemm_blocks4, 1, GEMM_COLUMNS, TAP_INT8},
    .blocks8 = {gemm_blocks8, 1, GEMM_COLUMNS, TAP_INT8},
};
