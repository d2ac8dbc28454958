#include "kernels/avx512/simd.h"

#include "kernels/vector/table.h"

// Without VNNI, the integer kernels stay those of AVX2.
void tap_kernels_add_avx512(tap_kernels *kernels) {
    *kernels = (tap_kernels){VECTOR_KERNELS, .codes = kernels->codes, .blocks4 = kernels->blocks4,
                             .blocks8 = kernels->blocks8, .units = kernels->units};
}
