// What the integer kernels of every Arm level share.

#ifndef TAP_KERNELS_NEON_BYTES_H
#define TAP_KERNELS_NEON_BYTES_H

#include "kernels/vector/integer.h"

enum { VECTOR_BYTES = 16 };

// A load leaves the vector units free, which copying a register does not.
INLINE ivec load_dot_base(void) {
    static const volatile ivec base = {TAP_DOT_BASE_BITS, TAP_DOT_BASE_BITS, TAP_DOT_BASE_BITS,
                                       TAP_DOT_BASE_BITS};
    return base;
}

// One group of lines from the codes of one vector of columns in a block.
INLINE int8x16_t load_block_group(size_t bits, const char *codes, size_t group) {
    const size_t line = bits == 4 ? group / 2 : group;
    const uint8x16_t bytes = vld1q_u8((const uint8_t *)codes + line * NR_VECTORS * VECTOR_BYTES);
    if (bits == 8) {
        return vreinterpretq_s8_u8(bytes);
    }
    return vreinterpretq_s8_u8(group % 2 ? bytes >> 4 : bytes & 0xF);
}

INLINE ivec add_bytes(ivec sums, const int8_t *codes, size_t count) {
    size_t k = 0;
    for (; k + VECTOR_BYTES <= count; k += VECTOR_BYTES) {
        sums = vpadalq_s16(sums, vpaddlq_s8(vld1q_s8(codes + k)));
    }
    int32_t rest = 0;
    for (; k < count; k++) {
        rest += codes[k];
    }
    return sums + (ivec){rest};
}

#endif
