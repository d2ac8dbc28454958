// The kernels that attention needs besides a GEMM.

#ifndef TAP_KERNELS_VECTOR_ATTENTION_H
#define TAP_KERNELS_VECTOR_ATTENTION_H

#include "base/numbers.h"
#include "kernels/vector/rows.h"

static float continue_softmax(float *x, const float *mask, float scale, size_t count,
                              tap_running_softmax *running) {
    if (mask || scale != 1) {
        size_t i = 0;
        for (; i + LANES <= count; i += LANES) {
            vec_store(x + i, vec_load(x + i) * scale + (mask ? vec_load(mask + i) : vec_set(0)));
        }
        for (; i < count; i++) {
            x[i] = x[i] * scale + (mask ? mask[i] : 0);
        }
    }
    const float largest = largest_of(x, count, 1, running->largest);
    const float shift = largest == -INFINITY ? 0 : largest;
    const bool shrinks = running->total != 0 && largest != running->largest;
    const float factor = shrinks ? expf(running->largest - shift) : 1;
    running->total = running->total * factor + exponentiate(x, x, count, shift);
    running->largest = largest;
    return factor;
}

static void hide(float *x, const uint8_t *flags, bool hiding, float filler, size_t count) {
    size_t i = 0;
    for (; i + LANES <= count; i += LANES) {
        const vec flag = vec_abs(vec_from_ints(ivec_load_int8(flags + i)));
        const vec if_true = hiding ? vec_set(filler) : vec_load(x + i);
        const vec if_false = hiding ? vec_load(x + i) : vec_set(filler);
        vec_store(x + i, vec_if_less(vec_set(0), flag, if_true, if_false));
    }
    for (; i < count; i++) {
        x[i] = (flags[i] != 0) == hiding ? filler : x[i];
    }
}

INLINE void score_some(size_t count, const float *query, const float *keys, size_t stride,
                       size_t width, float *scores) {
    vec sums[CHAINS] = {0};
    size_t i = 0;
    for (; i + LANES <= width; i += LANES) {
        UNROLLED (k, count) {
            sums[k] = vec_fma(vec_load(query + i), vec_load(keys + k * stride + i), sums[k]);
        }
    }
    UNROLLED (k, count) {
        if (i < width) {
            sums[k] = vec_fma(vec_load_few(query + i, width - i, 0),
                              vec_load_few(keys + k * stride + i, width - i, 0), sums[k]);
        }
        scores[k] = vec_sum_lanes(sums[k]);
    }
}

static void score_keys(const float *queries, size_t rows, const tap_tokens *keys, float *scores) {
    const tap_tokens k = *keys;
    size_t key = 0;
    for (; key + CHAINS <= k.count; key += CHAINS) {
        for (size_t row = 0; row < rows; row++) {
            score_some(CHAINS, queries + row * k.width, k.data + key * k.stride, k.stride, k.width,
                       scores + row * k.count + key);
        }
    }
    for (; key < k.count; key++) {
        for (size_t row = 0; row < rows; row++) {
            score_some(1, queries + row * k.width, k.data + key * k.stride, k.stride, k.width,
                       scores + row * k.count + key);
        }
    }
}

// Does `vectors` of one row's columns, each `lanes` wide.
INLINE void mix_some(size_t vectors, size_t lanes, const float *weights, const float *values,
                     size_t stride, size_t count, float *y) {
    vec sums[CHAINS] = {0};
    for (size_t i = 0; i < count; i++) {
        UNROLLED (v, vectors) {
            const vec value = load_some(values + i * stride + v * LANES, lanes);
            sums[v] = vec_fma(vec_set(weights[i]), value, sums[v]);
        }
    }
    UNROLLED (v, vectors) {
        store_some(y + v * LANES, load_some(y + v * LANES, lanes) + sums[v], lanes);
    }
}

static void mix_values(const float *weights, size_t rows, const tap_tokens *values, float *sums) {
    // So many values stay in the nearest cache for every row, and keep each chain of sums short.
    enum { BATCH = 16 };
    const tap_tokens v = *values;
    for (size_t first = 0; first < v.count; first += BATCH) {
        const size_t count = tap_min_size(BATCH, v.count - first);
        const float *x = v.data + first * v.stride;
        for (size_t row = 0; row < rows; row++) {
            const float *own = weights + row * v.count + first;
            float *y = sums + row * v.width;
            size_t i = 0;
            for (; i + SWEEP <= v.width; i += SWEEP) {
                mix_some(CHAINS, LANES, own, x + i, v.stride, count, y + i);
            }
            for (; i < v.width; i += LANES) {
                mix_some(1, v.width - i, own, x + i, v.stride, count, y + i);
            }
        }
    }
}

INLINE void rotate_halves(const float *x, const float *cosines, const float *sines, size_t count,
                          size_t gap, float *y) {
    const vec cosine = load_some(cosines, count);
    const vec sine = load_some(sines, count);
    const vec first = load_some(x, count);
    const vec second = load_some(x + gap, count);
    store_some(y, vec_fma(cosine, first, -sine * second), count);
    store_some(y + gap, vec_fma(cosine, second, sine * first), count);
}

// The compiler makes shuffles of these loops when `count` is a constant.
INLINE void rotate_neighbours(const float *x, const float *cosines, const float *sines,
                              size_t count, float *y) {
    float halves[2 * LANES] = {0};
    for (size_t i = 0; i < count; i++) {
        halves[i] = x[2 * i];
        halves[LANES + i] = x[2 * i + 1];
    }
    rotate_halves(halves, cosines, sines, count, LANES, halves);
    for (size_t i = 0; i < count; i++) {
        y[2 * i] = halves[i];
        y[2 * i + 1] = halves[LANES + i];
    }
}

static void rotate(const float *x, const float *cosines, const float *sines, size_t pairs,
                   bool is_interleaved, float *y) {
    for (size_t i = 0; i < pairs; i += LANES) {
        if (!is_interleaved) {
            rotate_halves(x + i, cosines + i, sines + i, pairs - i, pairs, y + i);
        } else if (pairs - i >= LANES) {
            rotate_neighbours(x + 2 * i, cosines + i, sines + i, LANES, y + 2 * i);
        } else {
            rotate_neighbours(x + 2 * i, cosines + i, sines + i, pairs - i, y + 2 * i);
        }
    }
}

#define ATTENTION_KERNELS                                                                          \
    .continue_softmax = continue_softmax, .hide = hide, .score = score_keys, .mix = mix_values,    \
    .rotate = rotate

#endif
