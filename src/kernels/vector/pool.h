// Kernels that make one channels-last pixel from the pixels under a window.

#ifndef TAP_KERNELS_VECTOR_POOL_H
#define TAP_KERNELS_VECTOR_POOL_H

#include <float.h>

#include "kernels/vector/maths.h"

static void max_pool(const float *const *pixels, size_t taps, float *y, size_t channels) {
    for (size_t c = 0; c < channels; c += LANES) {
        vec largest = vec_set(taps ? -INFINITY : -FLT_MAX);
        for (size_t t = 0; t < taps; t++) {
            largest = vec_max_or_nan(load_some(pixels[t] + c, channels - c), largest);
        }
        store_some(y + c, largest, channels - c);
    }
}

static void sum_pool(const float *const *pixels, size_t taps, float scale, float *y,
                     size_t channels) {
    // Summed in blocks, so that the error of a global pool does not grow with the image.
    enum { BLOCK = 128 };
    for (size_t c = 0; c < channels; c += LANES) {
        vec total = vec_set(0);
        for (size_t first = 0; first < taps; first += BLOCK) {
            vec sum = vec_set(0);
            for (size_t t = first; t < taps && t < first + BLOCK; t++) {
                sum += load_some(pixels[t] + c, channels - c);
            }
            total += sum;
        }
        store_some(y + c, total * scale, channels - c);
    }
}

#endif
