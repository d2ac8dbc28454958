#include "kernels/avx512/simd.h"

// As with vec_accumulate, the intrinsic would let GCC spill.
static inline ivec add_byte_dots(ivec sums, ivec unsigned_bytes, ivec signed_bytes) {
    __asm__ volatile("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(unsigned_bytes), "v"(signed_bytes));
    return sums;
}

#include "kernels/vector/vnni.h"

void tap_kernels_add_avx512vnni(tap_kernels *kernels) {
    add_vnni_kernels(kernels);
}
