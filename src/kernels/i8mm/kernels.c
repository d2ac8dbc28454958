#include "kernels/neon/simd.h"

#include "kernels/i8mm/codes.h"

// Blocks stay with SDOT. Their panels hold four k steps together where SMMLA wants eight, and
// regrouping those and the sums of each block would take most of what it saves.
void tap_kernels_add_i8mm(tap_kernels *kernels) {
    kernels->codes = (tap_gemm_kernel){
        gemm_codes, CODES_MR, TAP_INT8, {TAP_PANELS_CODES, NR, CODES_STEP, CODES_STEP}};
}
