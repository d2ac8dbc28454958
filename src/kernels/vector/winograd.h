// Winograd's input and output transforms. With P(x) the product of x - p over the finite points, an
// input becomes its sum weighted by the coefficients of P(x) / (x - p), or of P(x) for infinity.
// Output i is the sum of the points' values times p^i, and infinity adds to the last.

#ifndef TAP_KERNELS_VECTOR_WINOGRAD_H
#define TAP_KERNELS_VECTOR_WINOGRAD_H

#include "kernels/vector/maths.h"

enum { MOST_AXIS_POINTS = 8 };

INLINE vec add_times(vec a, float factor, vec b) {
    return vec_fma(b, vec_set(factor), a);
}

// Sets the values at a point and at its negative.
INLINE void spread_pair(vec *y, vec even, float point, vec odd) {
    y[0] = add_times(even, point, odd);
    y[1] = add_times(even, -point, odd);
}

INLINE void spread_axis(size_t points, const vec *d, vec *y) {
    if (points == 4) {
        y[0] = d[2] - d[0];
        y[1] = d[2] + d[1];
        y[2] = d[2] - d[1];
        y[3] = d[3] - d[1];
    } else if (points == 6) {
        y[0] = add_times(add_times(d[4], -5, d[2]), 4, d[0]);
        spread_pair(y + 1, add_times(d[4], -4, d[2]), 1, add_times(d[3], -4, d[1]));
        spread_pair(y + 3, d[4] - d[2], 2, d[3] - d[1]);
        y[5] = add_times(add_times(d[5], -5, d[3]), 4, d[1]);
    } else {
        y[0] = add_times(d[6] - d[0], 5.25F, d[2] - d[4]);
        spread_pair(y + 1, add_times(d[6] + d[2], -4.25F, d[4]), 1,
                    add_times(d[5] + d[1], -4.25F, d[3]));
        spread_pair(y + 3, add_times(add_times(d[6], -1.25F, d[4]), 0.25F, d[2]), 2,
                    add_times(add_times(d[5], -1.25F, d[3]), 0.25F, d[1]));
        spread_pair(y + 5, add_times(add_times(d[6], -5, d[4]), 4, d[2]), 0.5F,
                    add_times(add_times(d[5], -5, d[3]), 4, d[1]));
        y[7] = add_times(d[7] - d[1], 5.25F, d[3] - d[5]);
    }
}

INLINE void gather_axis(size_t points, size_t outputs, const vec *m, vec *y) {
    UNROLLED (pair, points / 2 - 1) {
        const vec sides[] = {m[2 * pair + 1] + m[2 * pair + 2], m[2 * pair + 1] - m[2 * pair + 2]};
        float power = 1;
        UNROLLED (i, outputs) {
            y[i] = pair ? add_times(y[i], power, sides[i % 2]) : sides[i % 2];
            power *= tap_winograd_points[pair];
        }
    }
    y[0] += m[0];
    y[outputs - 1] += m[points - 1];
}

INLINE void spread_vector(size_t points, bool is_square, const float *const *pixels, size_t c,
                          size_t lanes, float *y, size_t stride) {
    vec columns[MOST_AXIS_POINTS][MOST_AXIS_POINTS];
    vec line[MOST_AXIS_POINTS];
    vec result[MOST_AXIS_POINTS];
    for (size_t i = 0; is_square && i < points; i++) {
        UNROLLED (j, points) {
            line[j] = load_some(pixels[j * points + i] + c, lanes);
        }
        spread_axis(points, line, columns[i]);
    }
    for (size_t i = 0; i < (is_square ? points : 1); i++) {
        UNROLLED (j, points) {
            line[j] = is_square ? columns[j][i] : load_some(pixels[j] + c, lanes);
        }
        spread_axis(points, line, result);
        UNROLLED (j, points) {
            store_some(y + (i * points + j) * stride + c, result[j], lanes);
        }
    }
}

// What gather_vector writes to.
typedef struct tile_outputs {
    const size_t *offsets;
    float *y;
    tap_kernel_epilogue epilogue;
} tile_outputs;

INLINE void gather_vector(size_t points, size_t outputs, bool is_square, const float *x,
                          size_t stride, size_t c, size_t lanes, const tile_outputs *to) {
    vec columns[MOST_AXIS_POINTS][MOST_AXIS_POINTS];
    vec line[MOST_AXIS_POINTS];
    vec result[MOST_AXIS_POINTS];
    for (size_t i = 0; is_square && i < points; i++) {
        UNROLLED (j, points) {
            line[j] = load_some(x + (j * points + i) * stride + c, lanes);
        }
        gather_axis(points, outputs, line, columns[i]);
    }
    for (size_t i = 0; i < (is_square ? outputs : 1); i++) {
        UNROLLED (j, points) {
            line[j] = is_square ? columns[j][i] : load_some(x + j * stride + c, lanes);
        }
        gather_axis(points, outputs, line, result);
        UNROLLED (j, outputs) {
            const size_t offset = to->offsets[i * outputs + j];
            if (offset != SIZE_MAX) {
                store_some(to->y + offset + c,
                           apply_epilogue(result[j], &to->epilogue, c, offset + c, lanes), lanes);
            }
        }
    }
}

#define WINOGRAD(name, taps, points, is_square)                                                    \
    static void spread_##name(const float *const *pixels, size_t channels, float *y,               \
                              size_t stride) {                                                     \
        size_t c = 0;                                                                              \
        for (; c + LANES <= channels; c += LANES) {                                                \
            spread_vector(points, is_square, pixels, c, LANES, y, stride);                         \
        }                                                                                          \
        if (c < channels) {                                                                        \
            spread_vector(points, is_square, pixels, c, channels - c, y, stride);                  \
        }                                                                                          \
    }                                                                                              \
    static void gather_##name(const float *x, size_t stride, size_t channels,                      \
                              const size_t *offsets, float *y,                                     \
                              const tap_kernel_epilogue *epilogue) {                               \
        const tile_outputs to = {offsets, y, *epilogue};                                           \
        const size_t outputs = (points) - (taps) + 1;                                              \
        size_t c = 0;                                                                              \
        for (; c + LANES <= channels; c += LANES) {                                                \
            gather_vector(points, outputs, is_square, x, stride, c, LANES, &to);                   \
        }                                                                                          \
        if (c < channels) {                                                                        \
            gather_vector(points, outputs, is_square, x, stride, c, channels - c, &to);            \
        }                                                                                          \
    }

// Takes the channels from `c` in up to four vectors, whose sums do not wait for each other.
INLINE vec add_energy(vec total, const float *const *pixels, size_t count, const float *weights,
                      size_t c, size_t vectors, size_t lanes) {
    vec sums[4] = {0};
    for (size_t p = 0; p < count; p++) {
        UNROLLED (v, vectors) {
            const vec x = load_some(pixels[p] + c + v * LANES, lanes);
            sums[v] = vec_fma(x, x, sums[v]);
        }
    }
    UNROLLED (v, vectors) {
        total = vec_fma(sums[v], load_some(weights + c + v * LANES, lanes), total);
    }
    return total;
}

static float energy_of(const float *const *pixels, size_t count, const float *weights,
                       size_t channels) {
    enum { STEP = 4 * LANES };
    vec total = vec_set(0);
    size_t c = 0;
    for (; c + STEP <= channels; c += STEP) {
        total = add_energy(total, pixels, count, weights, c, 4, LANES);
    }
    for (; c < channels; c += LANES) {
        total = add_energy(total, pixels, count, weights, c, 1, channels - c);
    }
    return vec_sum_lanes(total);
}

// Each is named for its outputs and then its taps.
#define EACH_WINOGRAD_FORM(form)                                                                   \
    form(2x2_3x3, 3, 4, true) form(4x4_3x3, 3, 6, true) form(2x2_5x5, 5, 6, true)                  \
        form(6_3, 3, 8, false) form(4_5, 5, 8, false) form(2_7, 7, 8, false)

EACH_WINOGRAD_FORM(WINOGRAD)

#define WINOGRAD_RECORD(name, taps, points, is_square)                                             \
    {taps, points, is_square, spread_##name, gather_##name},

#endif
