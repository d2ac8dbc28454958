// Kernels that reduce or normalise one row.

#ifndef TAP_KERNELS_VECTOR_ROWS_H
#define TAP_KERNELS_VECTOR_ROWS_H

#include "kernels/vector/maths.h"

// A reduction keeps this many partial results, so that none waits for the one before.
enum { CHAINS = 4, SWEEP = CHAINS * LANES };

INLINE vec load_filled(const float *x, size_t count, float filler) {
    return count >= LANES ? vec_load(x) : vec_load_few(x, count, filler);
}

// The sum of x - shift, or of its square.
INLINE float sum_about(const float *x, size_t count, float shift, bool squares) {
    vec sums[CHAINS] = {0};
    size_t i = 0;
    for (; i + SWEEP <= count; i += SWEEP) {
        UNROLLED (c, CHAINS) {
            const vec term = vec_load(x + i + c * LANES) - shift;
            sums[c] = squares ? vec_fma(term, term, sums[c]) : sums[c] + term;
        }
    }
    for (; i < count; i += LANES) {
        const vec term = load_filled(x + i, count - i, shift) - shift;
        sums[0] = squares ? vec_fma(term, term, sums[0]) : sums[0] + term;
    }
    return vec_sum_lanes((sums[0] + sums[1]) + (sums[2] + sums[3]));
}

// Long rows are halved, so that the error grows only with the logarithm of their length.
static float sum_of(const float *x, size_t count, float shift, bool squares) {
    enum { LONGEST_RUN = 128 * SWEEP };
    if (count > LONGEST_RUN) {
        const size_t half = count / 2 / SWEEP * SWEEP;
        return sum_of(x, half, shift, squares) + sum_of(x + half, count - half, shift, squares);
    }
    return squares ? sum_about(x, count, shift, true) : sum_about(x, count, shift, false);
}

// The largest of `sign` * x, NaNs aside.
INLINE float largest_of(const float *x, size_t count, float sign, float start) {
    vec most[CHAINS] = {vec_set(start), vec_set(start), vec_set(start), vec_set(start)};
    size_t i = 0;
    for (; i + SWEEP <= count; i += SWEEP) {
        UNROLLED (c, CHAINS) {
            most[c] = vec_max(vec_load(x + i + c * LANES) * sign, most[c]);
        }
    }
    for (; i < count; i += LANES) {
        most[0] = vec_max(load_filled(x + i, count - i, NAN) * sign, most[0]);
    }
    return vec_max_lanes(vec_max(vec_max(most[0], most[1]), vec_max(most[2], most[3])));
}

static void widen_range(const float *x, size_t count, float range[2]) {
    range[0] = -largest_of(x, count, -1, -range[0]);
    range[1] = largest_of(x, count, 1, range[1]);
}

static float fold_row(tap_fold_kind kind, const float *x, size_t count, float centre) {
    if (kind == TAP_FOLD_SUM || kind == TAP_FOLD_SQUARES) {
        return sum_of(x, count, centre, kind == TAP_FOLD_SQUARES);
    }
    // A sum of squares is NaN only if a term is.
    if (isnan(sum_of(x, count, 0, true))) {
        return NAN;
    }
    const float sign = kind == TAP_FOLD_MAX ? 1 : -1;
    return sign * largest_of(x, count, sign, -INFINITY);
}

// Sets y, unless it is NULL, to exp(x - shift). Returns the sum.
INLINE float exponentiate(const float *x, float *y, size_t count, float shift) {
    vec total = vec_set(0);
    size_t i = 0;
    for (; i + SWEEP <= count; i += SWEEP) {
        vec powers[CHAINS];
        UNROLLED (c, CHAINS) {
            powers[c] = vec_exp_negative(vec_load(x + i + c * LANES) - shift);
            if (y) {
                vec_store(y + i + c * LANES, powers[c]);
            }
        }
        total += (powers[0] + powers[1]) + (powers[2] + powers[3]);
    }
    for (; i < count; i += LANES) {
        const vec power = vec_exp_negative(load_filled(x + i, count - i, -INFINITY) - shift);
        if (y) {
            store_some(y + i, power, count - i);
        }
        total += power;
    }
    return vec_sum_lanes(total);
}

static void softmax(const float *x, float *y, size_t count) {
    const float inverse = 1 / exponentiate(x, y, count, largest_of(x, count, 1, -INFINITY));
    for (size_t i = 0; i < count; i += LANES) {
        store_some(y + i, load_some(y + i, count - i) * inverse, count - i);
    }
}

static void log_softmax(const float *x, float *y, size_t count) {
    const float largest = largest_of(x, count, 1, -INFINITY);
    // The largest element's own 1 is left out of the sum, where it would swamp the others.
    size_t peak = 0;
    while (peak + 1 < count && x[peak] != largest) {
        peak++;
    }
    const float others = exponentiate(x, NULL, peak, largest) +
                         exponentiate(x + peak + 1, NULL, count - peak - 1, largest);
    const float logarithm = log1pf(others + (x[peak] - largest));
    for (size_t i = 0; i < count; i += LANES) {
        store_some(y + i, load_some(x + i, count - i) - largest - logarithm, count - i);
    }
}

INLINE void normalize_vector(const float *x, const float *scale, const float *bias,
                             tap_row_moments moments, float correction, float *y, size_t i,
                             size_t count) {
    const vec unit = vec_fma(load_some(x + i, count) - moments.mean,
                             vec_set(moments.inverse_deviation), vec_set(correction));
    const vec gain = scale ? load_some(scale + i, count) : vec_set(1);
    const vec shift = bias ? load_some(bias + i, count) : vec_set(0);
    store_some(y + i, vec_fma(unit, gain, shift), count);
}

// The mean is summed about the first element and the variance about the mean, and the mean's
// rounding error is corrected for. A large offset therefore costs no accuracy.
static tap_row_moments normalize(const float *x, const float *scale, const float *bias,
                                 float epsilon, bool centres, float *y, size_t count) {
    const float origin = centres && count && isfinite(x[0]) ? x[0] : 0;
    const float offset = centres ? sum_of(x, count, origin, false) / (float)count : 0;
    const float mean = origin + offset;
    const float excess = (float)((double)mean - origin - offset);
    const float variance = sum_of(x, count, mean, true) / (float)count - excess * excess;
    const tap_row_moments moments = {mean, 1 / sqrtf(variance + epsilon)};
    // Adding minus zero keeps the sign of a zero.
    const float correction = excess == 0 ? -0.0F : excess * moments.inverse_deviation;
    size_t i = 0;
    // The usual case has a loop without tests.
    for (; scale && bias && i + LANES <= count; i += LANES) {
        normalize_vector(x, scale, bias, moments, correction, y, i, LANES);
    }
    for (; i < count; i += LANES) {
        normalize_vector(x, scale, bias, moments, correction, y, i, count - i);
    }
    return moments;
}

#endif
