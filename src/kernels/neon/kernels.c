#include "kernels/neon/simd.h"

#include "kernels/neon/blocks.h"
#include "kernels/neon/codes.h"
#include "kernels/vector/table.h"

const tap_kernels tap_kernels_neon = {
    VECTOR_KERNELS,
    .codes = {gemm_codes, CODES_MR, TAP_INT16, {TAP_PANELS_CODES, NR, 1, CODES_STEP}},
    .units = UNITS_KERNEL,
    .blocks4 = {gemm_blocks4, BLOCK_MR, TAP_INT8, {TAP_PANELS_BLOCKS4, NR, TAP_BLOCK_GROUP}},
    .blocks8 = {gemm_blocks8, BLOCK_MR, TAP_INT8, {TAP_PANELS_BLOCKS8, NR, TAP_BLOCK_GROUP}},
};
