#include "kernels/neon/simd.h"

#include "kernels/dotprod/blocks.h"
#include "kernels/dotprod/codes.h"
#include "kernels/dotprod/f16.h"
#include "kernels/dotprod/units.h"

void tap_kernels_add_dotprod(tap_kernels *kernels) {
    kernels->f16 = (tap_gemm_kernel){gemm_f16, HALF_MR, TAP_FLOAT16, {TAP_PANELS_F16, NR}};
    kernels->codes = (tap_gemm_kernel){
        gemm_codes, CODES_MR, TAP_INT8, {TAP_PANELS_CODES, NR, CODES_STEP, CODES_STEP}};
    kernels->units = (tap_gemm_kernel)UNITS_KERNEL;
    kernels->blocks4 = (tap_gemm_kernel){
        gemm_blocks4, BLOCK_MR, TAP_INT8, {TAP_PANELS_BLOCKS4, NR, TAP_BLOCK_GROUP}};
    kernels->blocks8 = (tap_gemm_kernel){
        gemm_blocks8, BLOCK_MR, TAP_INT8, {TAP_PANELS_BLOCKS8, NR, TAP_BLOCK_GROUP}};
}
