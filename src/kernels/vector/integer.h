// What the integer GEMM kernels share: turning their sums into real numbers.

#ifndef TAP_KERNELS_VECTOR_INTEGER_H
#define TAP_KERNELS_VECTOR_INTEGER_H

#include "kernels/vector/tiles.h"

enum { CODES_HEADER_BYTES = sizeof(int32_t) * TAP_CODES_ROWS * NR };

enum { BLOCK_GROUPS = TAP_BLOCK_DEPTH / TAP_BLOCK_GROUP };

typedef ivec tile_dots[MAX_MR][MOST_TILE_VECTORS];

// The same four bytes in every lane.
INLINE ivec repeat_group(const void *bytes) {
    int32_t group = 0;
    memcpy(&group, bytes, sizeof group);
    return (ivec){0} + group;
}

INLINE ivec group_of(const tap_block *a, size_t group) {
    return repeat_group(a->codes + group * TAP_BLOCK_GROUP);
}

INLINE const void *codes_header(tile_k_steps panels, tap_codes_row row, size_t v) {
    return vector_of(panels, v) + (size_t)row * NR * sizeof(int32_t);
}

// `dots` are sums of the codes as they are stored, and `row_sums` the sums of each row's codes.
INLINE void scale_and_store(size_t rows, size_t vectors, tile_dots dots, const int32_t *row_sums,
                            const tap_gemm_job *job, size_t column) {
    const tile_k_steps panels = first_k_steps(job, column);
    if (job->has_zero_points) {
        UNROLLED (v, vectors) {
            const ivec zero_points = ivec_load(codes_header(panels, TAP_CODES_ZERO_POINT, v));
            UNROLLED (r, rows) {
                dots[r][v] -= zero_points * row_sums[r];
            }
        }
    }
    tile_sums sums;
    UNROLLED (v, vectors) {
        const ivec shift = ivec_load(codes_header(panels, TAP_CODES_OFFSET, v)) -
                           ivec_load(codes_header(panels, TAP_CODES_SUM, v)) * job->a_zero_point;
        const vec scale = vec_load(codes_header(panels, TAP_CODES_SCALE, v)) * job->a_scale;
        UNROLLED (r, rows) {
            sums[r][v] = vec_from_ints(dots[r][v] + shift) * scale;
        }
    }
    store_with_epilogue(rows, vectors, sums, job, column);
}

// Enough to fetch one block while another is used, shared by the tiles of one panel.
INLINE size_t block_prefetches(size_t bits, size_t vectors) {
    const size_t columns = tap_min_size(vectors, NR_VECTORS) * LANES;
    return tap_divide_up(tap_block_bytes(columns, bits, false), CACHE_LINE);
}

INLINE vec block_scales(const char *block, size_t vector) {
    return vec_load((const float *)block + vector * LANES);
}

INLINE vec block_zero_points(const char *block, size_t vector, size_t bits, bool are_given) {
    const char *given = block + NR * sizeof(float) + vector * LANES;
    return are_given ? vec_from_ints(ivec_load_int8(given)) : vec_set(bits == 4 ? 8 : 0);
}

// How far the zero points are above the default one.
INLINE vec zero_point_shifts(const char *block, size_t vector, size_t bits, bool are_given) {
    return block_zero_points(block, vector, bits, are_given) -
           block_zero_points(block, vector, bits, false);
}

#endif
