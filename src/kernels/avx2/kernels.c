#include "kernels/avx2/simd.h"

#include "kernels/vector/table.h"

const tap_kernels tap_kernels_avx2 = VECTOR_KERNELS;
