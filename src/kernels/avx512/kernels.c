#include "kernels/avx512/simd.h"

#include "kernels/avx512/blocks.h"
#include "kernels/avx512/codes.h"
#include "kernels/vector/table.h"

const tap_kernels tap_kernels_avx512 = {
    VECTOR_KERNELS,
    .codes = {gemm_codes, CODES_ROWS, GEMM_COLUMNS, TAP_UINT8, .group = CODES_STEP,
              .depth_step = CODES_STEP},
    .blocks4 = {gemm_blocks4, BLOCK_ROWS, GEMM_COLUMNS, TAP_INT8},
    .blocks8 = {gemm_blocks8, BLOCK_ROWS, GEMM_COLUMNS, TAP_INT8},
};
