#include "kernels/scalar/simd.h"

#include "kernels/vector/table.h"

const tap_kernels tap_kernels_scalar = VECTOR_KERNELS;
