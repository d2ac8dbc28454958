// What the integer GEMM kernels share: turning their sums into real numbers.

#ifndef TAP_KERNELS_VECTOR_INTEGER_H
#define TAP_KERNELS_VECTOR_INTEGER_H

#include "kernels/vector/tiles.h"

enum { CODES_HEADER_BYTES = sizeof(int32_t) * TAP_CODES_ROWS * GEMM_COLUMNS };

INLINE const char *panel_of(const tap_gemm_job *job, size_t column) {
    return (const char *)job->b + column / GEMM_COLUMNS * job->panel_bytes;
}

INLINE const void *codes_header(const char *panel, tap_codes_row row, size_t vector) {
    return panel + ((size_t)row * GEMM_COLUMNS + vector * LANES) * sizeof(int32_t);
}

// `dots` are sums of the codes as they are stored, and `row_sum` is the sum of that row's codes.
INLINE vec codes_to_reals(ivec dots, int32_t row_sum, const tap_gemm_job *job, const char *panel,
                          size_t vector) {
    if (job->has_zero_points) {
        dots -= ivec_load(codes_header(panel, TAP_CODES_ZERO_POINT, vector)) * row_sum;
    }
    const ivec shift = ivec_load(codes_header(panel, TAP_CODES_OFFSET, vector)) -
                       ivec_load(codes_header(panel, TAP_CODES_SUM, vector)) * job->a_zero_point;
    const vec scale = vec_load(codes_header(panel, TAP_CODES_SCALE, vector)) * job->a_scale;
    return vec_from_ints(dots + shift) * scale;
}

// Enough to fetch one block while another is used.
INLINE size_t block_prefetches(size_t bits) {
    return tap_divide_up(tap_block_bytes(GEMM_COLUMNS, bits, false), CACHE_LINE);
}

INLINE vec block_scales(const char *block, size_t vector) {
    return vec_load((const float *)block + vector * LANES);
}

INLINE vec block_zero_points(const char *block, size_t vector, size_t bits, bool are_given) {
    const char *given = block + GEMM_COLUMNS * sizeof(float) + vector * LANES;
    return are_given ? vec_from_ints(ivec_load_int8(given)) : vec_set(bits == 4 ? 8 : 0);
}

// Adds one block's part to `sum`. `dots` are sums of the codes as they are stored.
INLINE vec add_block(vec sum, ivec dots, const tap_block *a, vec scales, vec zero_points) {
    const vec centred = vec_fma(-zero_points, vec_set(a->sum), vec_from_ints(dots));
    return vec_fma(centred, scales * a->scale, sum);
}

#endif
