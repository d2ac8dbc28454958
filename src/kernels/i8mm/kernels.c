#include "kernels/neon/simd.h"

#include "kernels/i8mm/blocks.h"
#include "kernels/i8mm/codes.h"

void tap_kernels_add_i8mm(tap_kernels *kernels) {
    kernels->codes = (tap_gemm_kernel){
        gemm_codes, CODES_MR, TAP_INT8, {TAP_PANELS_CODES, NR, CODES_STEP, CODES_STEP}};
    kernels->blocks4 = (tap_gemm_kernel){gemm_paired4, (size_t)2 * BLOCK_PAIRS, TAP_INT8,
                                         kernels->blocks4.panel, pair_blocks};
    kernels->blocks8 = (tap_gemm_kernel){gemm_paired8, (size_t)2 * BLOCK_PAIRS, TAP_INT8,
                                         kernels->blocks8.panel, pair_blocks};
}
