// VNNI's product of unsigned by signed bytes, in the form that cannot saturate.

#ifndef TAP_KERNELS_AVX512_DOT_H
#define TAP_KERNELS_AVX512_DOT_H

#include "kernels/vector/integer.h"

// The same four bytes in every lane.
INLINE ivec repeat_group(const void *codes) {
    int32_t group = 0;
    memcpy(&group, codes, sizeof group);
    return (ivec)_mm512_set1_epi32(group);
}

// Adds to each lane the four products of its bytes. GCC would copy the sums around the intrinsic.
INLINE ivec add_dots(ivec sums, ivec unsigned_bytes, ivec signed_bytes) {
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(unsigned_bytes), "v"(signed_bytes));
    return sums;
}

#endif
