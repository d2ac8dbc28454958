#include "kernels/scalar/simd.h"

#include "kernels/scalar/integer.h"
#include "kernels/vector/table.h"

const tap_kernels tap_kernels_scalar = {
    VECTOR_KERNELS,
    .codes = {gemm_codes, 1, TAP_INT8, {TAP_PANELS_CODES, NR, 1, 1}},
    .units = UNITS_KERNEL,
    .blocks4 = {gemm_blocks4, 1, TAP_INT8, {TAP_PANELS_BLOCKS4, NR, TAP_BLOCK_GROUP}},
    .blocks8 = {gemm_blocks8, 1, TAP_INT8, {TAP_PANELS_BLOCKS8, NR, TAP_BLOCK_GROUP}},
};
