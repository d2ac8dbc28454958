#include "kernels/avx2/simd.h"

#include "kernels/avx2/blocks.h"
#include "kernels/avx2/codes.h"
#include "kernels/vector/table.h"

const tap_kernels tap_kernels_avx2 = {
    VECTOR_KERNELS,
    .codes = {gemm_codes, CODES_ROWS, GEMM_COLUMNS, TAP_INT16, .group = CODES_STEP,
              .depth_step = CODES_STEP},
    .blocks4 = {gemm_blocks4, BLOCK_ROWS, GEMM_COLUMNS, TAP_INT8},
    .blocks8 = {gemm_blocks8, BLOCK_ROWS, GEMM_COLUMNS, TAP_INT8},
};
