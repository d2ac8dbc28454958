#include "kernels/neon/simd.h"

#include "kernels/neon/blocks.h"
#include "kernels/neon/codes.h"
#include "kernels/vector/table.h"

const tap_kernels tap_kernels_neon = {
    VECTOR_KERNELS,
    .codes = {gemm_codes, CODES_ROWS, GEMM_COLUMNS, TAP_INT16, .group = 1,
              .depth_step = CODES_STEP},
    .blocks4 = {gemm_blocks4, BLOCK_ROWS, GEMM_COLUMNS, TAP_INT8},
    .blocks8 = {gemm_blocks8, BLOCK_ROWS, GEMM_COLUMNS, TAP_INT8},
};
