#include "kernels/avx2/simd.h"
#include "kernels/avxvnni/tile.h"

// Without the prefix, the assembler would choose AVX-512's encoding.
static inline ivec add_byte_dots(ivec sums, ivec unsigned_bytes, ivec signed_bytes) {
    __asm__ volatile("%{vex%} vpdpbusd %2, %1, %0"
                     : "+x"(sums)
                     : "x"(unsigned_bytes), "x"(signed_bytes));
    return sums;
}

#include "kernels/vector/vnni.h"

void tap_kernels_add_avxvnni(tap_kernels *kernels) {
    add_vnni_kernels(kernels);
}
