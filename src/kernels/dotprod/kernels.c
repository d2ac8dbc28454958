#include "kernels/neon/simd.h"

#include "kernels/dotprod/blocks.h"
#include "kernels/dotprod/codes.h"
#include "kernels/dotprod/halves.h"

void tap_kernels_add_dotprod(tap_kernels *kernels) {
    kernels->halves = (tap_gemm_kernel){gemm_halves, HALF_ROWS, GEMM_COLUMNS, TAP_FLOAT16};
    kernels->codes = (tap_gemm_kernel){gemm_codes, CODES_ROWS,          GEMM_COLUMNS,
                                       TAP_INT8,   .group = CODES_STEP, .depth_step = CODES_STEP};
    kernels->blocks4 = (tap_gemm_kernel){gemm_blocks4, BLOCK_ROWS, GEMM_COLUMNS, TAP_INT8};
    kernels->blocks8 = (tap_gemm_kernel){gemm_blocks8, BLOCK_ROWS, GEMM_COLUMNS, TAP_INT8};
}
