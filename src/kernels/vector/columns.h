// Kernels that work down the columns of a matrix, one column to a lane.

#ifndef TAP_KERNELS_VECTOR_COLUMNS_H
#define TAP_KERNELS_VECTOR_COLUMNS_H

#include "kernels/vector/rows.h"

INLINE vec fold_step(tap_fold_kind kind, vec result, vec x) {
    switch (kind) {
    case TAP_FOLD_SUM:
        return result + x;
    case TAP_FOLD_SQUARES:
        return vec_fma(x, x, result);
    case TAP_FOLD_MAX:
        return vec_max_or_nan(x, result);
    default:
        return vec_keep_nan(x, vec_min(x, result));
    }
}

// `vectors` of columns from `first`, the last of which has `count` lanes in use.
INLINE void fold_strip(tap_fold_kind kind, tap_f32_matrix x, const float *centres, float *y,
                       size_t first, size_t vectors, size_t count) {
    vec results[CHAINS];
    vec shifts[CHAINS];
    UNROLLED (v, vectors) {
        const float extreme = kind == TAP_FOLD_MAX ? -INFINITY : INFINITY;
        results[v] = vec_set(kind == TAP_FOLD_MAX || kind == TAP_FOLD_MIN ? extreme : 0);
        shifts[v] = centres ? load_some(centres + first + v * LANES, count) : vec_set(0);
    }
    for (size_t row = 0; row < x.rows; row++) {
        UNROLLED (v, vectors) {
            const vec term = load_some(x.data + row * x.stride + first + v * LANES, count);
            results[v] = fold_step(kind, results[v], centres ? term - shifts[v] : term);
        }
    }
    UNROLLED (v, vectors) {
        store_some(y + first + v * LANES, results[v], count);
    }
}

INLINE void fold_strips(tap_fold_kind kind, tap_f32_matrix x, const float *centres, float *y) {
    size_t first = 0;
    for (; first + SWEEP <= x.columns; first += SWEEP) {
        fold_strip(kind, x, centres, y, first, CHAINS, LANES);
    }
    for (; first < x.columns; first += LANES) {
        fold_strip(kind, x, centres, y, first, 1, x.columns - first);
    }
}

static void fold_columns(tap_fold_kind kind, const tap_f32_matrix *x, const float *centres,
                         float *y) {
    switch (kind) {
    case TAP_FOLD_SUM:
        fold_strips(TAP_FOLD_SUM, *x, centres, y);
        break;
    case TAP_FOLD_SQUARES:
        fold_strips(TAP_FOLD_SQUARES, *x, centres, y);
        break;
    case TAP_FOLD_MAX:
        fold_strips(TAP_FOLD_MAX, *x, NULL, y);
        break;
    default:
        fold_strips(TAP_FOLD_MIN, *x, NULL, y);
    }
}

static vec log1p_by_lane(vec x) {
    float lanes[LANES];
    vec_store(lanes, x);
    for (size_t i = 0; i < LANES; i++) {
        lanes[i] = log1pf(lanes[i]);
    }
    return vec_load(lanes);
}

// One vector of columns, with `count` lanes in use.
INLINE void softmax_strip(const float *x, float *y, size_t stride, size_t rows, size_t count,
                          bool takes_log) {
    const size_t end = rows * stride;
    vec largest = vec_set(-INFINITY);
    for (size_t at = 0; at < end; at += stride) {
        largest = vec_max(load_some(x + at, count), largest);
    }
    // The largest elements are summed apart, since their 1s would swamp the others in a logarithm.
    vec peaks = vec_set(0);
    vec others = vec_set(0);
    for (size_t at = 0; at < end; at += stride) {
        const vec gap = load_some(x + at, count) - largest;
        const vec power = vec_exp_negative(gap);
        const vec peak = vec_zero_if_less(gap, vec_set(0), power);
        peaks += peak;
        others += power - peak;
        store_some(y + at, takes_log ? gap : power, count);
    }
    const vec total = takes_log ? log1p_by_lane(peaks - 1.0F + others) : 1.0F / (peaks + others);
    for (size_t at = 0; at < end; at += stride) {
        const vec term = load_some(y + at, count);
        store_some(y + at, takes_log ? term - total : term * total, count);
    }
}

static void softmax_columns(const float *x, const tap_f32_matrix *y, bool takes_log) {
    for (size_t c = 0; c < y->columns; c += LANES) {
        if (c + LANES <= y->columns && !takes_log) {
            softmax_strip(x + c, y->data + c, y->stride, y->rows, LANES, false);
        } else {
            softmax_strip(x + c, y->data + c, y->stride, y->rows, y->columns - c, takes_log);
        }
    }
}

INLINE void rescale_vector(const float *x, const tap_rescaling *r, size_t term, bool is_by_column,
                           float *y, size_t count) {
    const vec centre = is_by_column ? load_some(r->centres + term, count) : vec_set(*r->centres);
    const vec gain = is_by_column ? load_some(r->gains + term, count) : vec_set(*r->gains);
    const vec bias = is_by_column ? load_some(r->biases + term, count) : vec_set(*r->biases);
    store_some(y, vec_fma(load_some(x, count) - centre, gain, bias), count);
}

INLINE void rescale_row(const float *x, tap_rescaling r, bool is_by_column, float *y,
                        size_t count) {
    size_t i = 0;
    for (; i + LANES <= count; i += LANES) {
        rescale_vector(x + i, &r, i, is_by_column, y + i, LANES);
    }
    if (i < count) {
        rescale_vector(x + i, &r, i, is_by_column, y + i, count - i);
    }
}

static void rescale(const float *x, const tap_rescaling *r, const tap_f32_matrix *y) {
    for (size_t at = 0; at < y->rows * y->stride; at += y->stride) {
        if (r->is_by_column) {
            rescale_row(x + at, *r, true, y->data + at, y->columns);
        } else {
            rescale_row(x + at, *r, false, y->data + at, y->columns);
        }
    }
}

#endif
