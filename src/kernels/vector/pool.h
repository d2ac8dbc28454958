// Kernels that make channels-last pixels from the pixels under a window or a filter.

#ifndef TAP_KERNELS_VECTOR_POOL_H
#define TAP_KERNELS_VECTOR_POOL_H

#include <float.h>

#include "kernels/vector/rows.h"

// A strip is `vectors` of channels from `first`, the last of which has `count` lanes in use.

INLINE void max_strip(const float *const *pixels, size_t taps, float *y, size_t first,
                      size_t vectors, size_t count) {
    vec largest[CHAINS];
    // A sum of squares is NaN only if a term is, and costs less than testing each.
    vec squares[CHAINS];
    UNROLLED (v, vectors) {
        largest[v] = vec_set(taps ? -INFINITY : -FLT_MAX);
        squares[v] = vec_set(1);
    }
    for (size_t t = 0; t < taps; t++) {
        UNROLLED (v, vectors) {
            const vec x = load_some(pixels[t] + first + v * LANES, count);
            largest[v] = vec_max(x, largest[v]);
            squares[v] = vec_fma(x, x, squares[v]);
        }
    }
    UNROLLED (v, vectors) {
        store_some(y + first + v * LANES, vec_keep_nan(squares[v], largest[v]), count);
    }
}

static void max_pool(const float *const *pixels, size_t taps, float *y, size_t channels) {
    size_t c = 0;
    for (; c + SWEEP <= channels; c += SWEEP) {
        max_strip(pixels, taps, y, c, CHAINS, LANES);
    }
    for (; c < channels; c += LANES) {
        max_strip(pixels, taps, y, c, 1, channels - c);
    }
}

INLINE void sum_strip(const float *const *pixels, size_t taps, float scale, float *y, size_t first,
                      size_t vectors, size_t count) {
    // Summed in blocks, so that the error does not grow with a large window.
    enum { BLOCK = 128 };
    vec totals[CHAINS] = {0};
    for (size_t start = 0; start < taps; start += BLOCK) {
        vec sums[CHAINS] = {0};
        for (size_t t = start; t < taps && t < start + BLOCK; t++) {
            UNROLLED (v, vectors) {
                sums[v] += load_some(pixels[t] + first + v * LANES, count);
            }
        }
        UNROLLED (v, vectors) {
            totals[v] += sums[v];
        }
    }
    UNROLLED (v, vectors) {
        store_some(y + first + v * LANES, totals[v] * scale, count);
    }
}

static void sum_pool(const float *const *pixels, size_t taps, float scale, float *y,
                     size_t channels) {
    size_t c = 0;
    for (; c + SWEEP <= channels; c += SWEEP) {
        sum_strip(pixels, taps, scale, y, c, CHAINS, LANES);
    }
    for (; c < channels; c += LANES) {
        sum_strip(pixels, taps, scale, y, c, 1, channels - c);
    }
}

INLINE void blend_strip(const float *x, const tap_blend *blend, size_t channels, float *y,
                        size_t vectors, size_t count) {
    vec sums[CHAINS];
    UNROLLED (v, vectors) {
        sums[v] = load_some(x + v * LANES, count) * blend->weights[0];
    }
    for (size_t t = 1; t < blend->count; t++) {
        const vec weight = vec_set(blend->weights[t]);
        UNROLLED (v, vectors) {
            sums[v] = vec_fma(load_some(x + t * channels + v * LANES, count), weight, sums[v]);
        }
    }
    UNROLLED (v, vectors) {
        store_some(y + v * LANES, sums[v], count);
    }
}

static void resample_elements(const float *x, const tap_blend *blends, size_t count, float *y) {
    for (size_t i = 0; i < count; i++) {
        const tap_blend blend = blends[i];
        float sum = x[blend.first] * blend.weights[0];
        for (size_t t = 1; t < blend.count; t++) {
            sum += x[blend.first + t] * blend.weights[t];
        }
        y[i] = sum;
    }
}

static void resample(const float *x, const tap_blend *blends, size_t count, size_t channels,
                     float *y) {
    if (channels == 1) {
        resample_elements(x, blends, count, y);
        return;
    }
    for (const tap_blend *blend = blends; blend < blends + count; blend++, y += channels) {
        const float *pixel = x + blend->first * channels;
        size_t c = 0;
        for (; c + SWEEP <= channels; c += SWEEP) {
            blend_strip(pixel + c, blend, channels, y + c, CHAINS, LANES);
        }
        for (; c < channels; c += LANES) {
            blend_strip(pixel + c, blend, channels, y + c, 1, channels - c);
        }
    }
}

#endif
