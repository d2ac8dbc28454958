// Turns the dot products of blocks, which start from TAP_DOT_BASE_BITS, into real numbers.

#ifndef TAP_KERNELS_VECTOR_BLOCK_SCALES_H
#define TAP_KERNELS_VECTOR_BLOCK_SCALES_H

#include "kernels/vector/integer.h"

// Arm's multiply-add overwrites its addend. Loading that again leaves the vector units free, which
// copying a register does not.
#if defined(__aarch64__)
typedef volatile vec shared_addend;
#else
typedef vec shared_addend;
#endif

// Makes the compiler load from the block again, rather than spill to keep what it has loaded.
INLINE void forget_block(const tap_block **block) {
    __asm__ volatile("" : "+r"(*block));
}

// Of one block, for a vector of columns.
typedef struct weight_scales {
    vec scales;
    vec shifts;         // of the zero points, if there are any
    shared_addend base; // takes away what TAP_DOT_BASE adds to a scaled dot product
} weight_scales;

// A scale gives up its last two bits, which makes `base` exact. That is far less than quantising
// the activations costs, and a scale that came from FP16 has no such bits.
INLINE void set_weight_scales(weight_scales *weights, vec scales, vec shifts) {
    weights->scales = (vec)((ivec)scales & ~3);
    weights->shifts = shifts;
    weights->base = weights->scales * -TAP_DOT_BASE;
}

// `sums` are those of the activations' codes.
INLINE vec scale_dots(ivec dots, const weight_scales *weights, bool has_zero_points, vec sums) {
    if (has_zero_points) {
        return vec_fma(weights->shifts, -sums, (vec)dots - TAP_DOT_BASE) * weights->scales;
    }
    return vec_fma((vec)dots, weights->scales, weights->base);
}

#endif
