#include "kernels/avx2/simd.h"

#include "kernels/avx2/blocks.h"
#include "kernels/avx2/codes.h"
#include "kernels/vector/table.h"

const tap_kernels tap_kernels_avx2 = {
    VECTOR_KERNELS,
    .codes = {gemm_codes, CODES_MR, TAP_INT16, {TAP_PANELS_CODES, NR, CODES_STEP, CODES_STEP}},
    .units = UNITS_KERNEL,
    .blocks4 = {gemm_blocks4, BLOCK_MR, TAP_INT8, {TAP_PANELS_BLOCKS4, NR, TAP_BLOCK_GROUP}},
    .blocks8 = {gemm_blocks8, BLOCK_MR, TAP_INT8, {TAP_PANELS_BLOCKS8, NR, TAP_BLOCK_GROUP}},
};
