// Units by dot products of four k steps.

#ifndef TAP_KERNELS_DOTPROD_UNITS_H
#define TAP_KERNELS_DOTPROD_UNITS_H

#include "kernels/dotprod/dot.h"

enum { SMALL_DOTS_WRAP = 0, LEVEL_BIAS = 0 };

INLINE ivec add_small_dots(ivec sums, ivec codes, ivec factors) {
    return vdotq_s32(sums, (int8x16_t)codes, (int8x16_t)factors);
}

INLINE ivec add_level_dots(ivec sums, ivec levels, ivec factors) {
    return add_small_dots(sums, levels, factors);
}

INLINE ivec widen_small_dots(ivec sums) {
    return sums;
}

#include "kernels/vector/units.h"

#endif
