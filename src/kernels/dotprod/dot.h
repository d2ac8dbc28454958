// SDOT by lane.

#ifndef TAP_KERNELS_DOTPROD_DOT_H
#define TAP_KERNELS_DOTPROD_DOT_H

#include "kernels/neon/bytes.h"

// Adds to each lane the products of its four bytes of `b` with one group of four of `a`.
INLINE ivec add_dots(ivec sums, int8x16_t b, int8x16_t a, size_t group) {
    // The intrinsic wants a literal.
    switch (group) {
    case 0:
        return vdotq_laneq_s32(sums, b, a, 0);
    case 1:
        return vdotq_laneq_s32(sums, b, a, 1);
    case 2:
        return vdotq_laneq_s32(sums, b, a, 2);
    default:
        return vdotq_laneq_s32(sums, b, a, 3);
    }
}

#endif
