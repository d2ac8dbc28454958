// Blocks by SMMLA, which multiplies two rows by two columns over eight k steps. The weights stay in
// the panels that SDOT reads, and a last odd row goes to that kernel.

#ifndef TAP_KERNELS_I8MM_BLOCKS_H
#define TAP_KERNELS_I8MM_BLOCKS_H

#include "kernels/dotprod/blocks.h"

enum { BLOCK_PAIRS = 4, PAIR_VECTORS = 2, PAIR_STEPS = BLOCK_GROUPS / 2 };

// One block of two rows. Like a square of sums, each vector has one row in each of its halves.
typedef struct block_pair {
    vec scales;
    ivec nibble_starts;
    int8x16_t codes[PAIR_STEPS];
} block_pair;

_Static_assert(sizeof(block_pair) == 2 * sizeof(tap_block), "a pair takes its rows' place");

// Step s has this group of k steps and the one after the next, since the low halves of two
// neighbouring lines of nibbles hold those.
INLINE size_t first_group(size_t step) {
    return step / 2 * 4 + step % 2;
}

static void pair_blocks(const tap_block *first, const tap_block *second, size_t count,
                        tap_block *pairs) {
    for (const tap_block *a = first, *b = second; a < first + count; a++, b++, pairs += 2) {
        block_pair pair = {{a->scale, a->scale, b->scale, b->scale},
                           {a->nibble_start, a->nibble_start, b->nibble_start, b->nibble_start}};
        UNROLLED (half, 2) {
            const ivec u = ivec_load(a->codes + half * VECTOR_BYTES);
            const ivec v = ivec_load(b->codes + half * VECTOR_BYTES);
            pair.codes[2 * half] = (int8x16_t)vuzp1q_s32(u, v);
            pair.codes[2 * half + 1] = (int8x16_t)vuzp2q_s32(u, v);
        }
        memcpy(pairs, &pair, sizeof pair);
    }
}

// For the first two columns of a vector, or for the last two.
INLINE int8x16_t load_pair_step(size_t bits, const char *codes, size_t step, size_t side) {
    const size_t line = first_group(step) * bits / 8;
    const ivec near = ivec_load(codes + line * NR * TAP_BLOCK_GROUP);
    const ivec far = ivec_load(codes + (line + bits / 4) * NR * TAP_BLOCK_GROUP);
    const uint8x16_t bytes = (uint8x16_t)(side ? vzip2q_s32(near, far) : vzip1q_s32(near, far));
    return (int8x16_t)(bits == 8 ? bytes : step % 2 ? bytes >> 4 : bytes & 0xF);
}

INLINE vec repeat_side(vec x, size_t side) {
    return (vec)(side ? vdupq_laneq_s64((int64x2_t)x, 1) : vdupq_laneq_s64((int64x2_t)x, 0));
}

// Adds one block of vector `v` of the tile, which is vector `place` of its panel, to squares of
// two rows by two columns. A pair's first row of sums has the left ones, and its second the right.
INLINE void add_paired_block(size_t bits, size_t pairs, tile_sums squares, size_t v,
                             const tap_block **a, const char *block, size_t place,
                             bool has_zero_points) {
    const char *codes = block + tap_block_header_bytes(NR, has_zero_points) + place * sizeof(vec);
    weight_scales weights[2];
    UNROLLED (side, 2) {
        set_weight_scales(
            &weights[side], repeat_side(block_scales(block, place), side),
            repeat_side(zero_point_shifts(block, place, bits, has_zero_points), side));
    }
    UNROLLED (p, pairs) {
        forget_block(&a[p]);
        const char *pair = (const char *)a[p];
        const volatile ivec *starts = (const ivec *)(pair + offsetof(block_pair, nibble_starts));
        ivec dots[2];
        UNROLLED (side, 2) {
            dots[side] = bits == 4 ? *starts : load_dot_base();
        }
        UNROLLED (step, PAIR_STEPS) {
            const int8x16_t factors =
                (int8x16_t)ivec_load(pair + offsetof(block_pair, codes) + step * VECTOR_BYTES);
            UNROLLED (side, 2) {
                dots[side] =
                    vmmlaq_s32(dots[side], factors, load_pair_step(bits, codes, step, side));
            }
        }
        const vec sums = has_zero_points ? ((vec)*starts - TAP_DOT_BASE) * -0.125F : vec_set(0);
        UNROLLED (side, 2) {
            vec *square = &squares[2 * p + side][v];
            *square = vec_accumulate(*square,
                                     scale_dots(dots[side], &weights[side], has_zero_points, sums),
                                     vec_load((const float *)pair));
        }
    }
}

INLINE void paired_tile(size_t pairs, size_t bits, bool has_zero_points, const tap_gemm_job *job,
                        size_t column, prefetcher *ahead) {
    const char *block = panel_of(job, column);
    const tap_block *a[BLOCK_PAIRS];
    UNROLLED (p, pairs) {
        a[p] = segment_of(job, p, 0);
    }
    prefetcher own = *ahead;
    tile_sums sums;
    clear_sums(2 * pairs, PAIR_VECTORS, sums);
    for (size_t k = 0; k < job->depth; k += TAP_BLOCK_DEPTH) {
        prefetch(PAIR_VECTORS, block_prefetches(bits, PAIR_VECTORS), &own);
        UNROLLED (v, PAIR_VECTORS) {
            add_paired_block(bits, pairs, sums, v, a, block, column % NR / LANES + v,
                             has_zero_points);
        }
        UNROLLED (p, pairs) {
            a[p] += 2;
        }
        block += tap_block_bytes(NR, bits, has_zero_points);
    }
    *ahead = own;
    UNROLLED (i, pairs * PAIR_VECTORS) {
        vec *left = &sums[i / PAIR_VECTORS * 2][i % PAIR_VECTORS];
        vec *right = &sums[i / PAIR_VECTORS * 2 + 1][i % PAIR_VECTORS];
        const vec top = vcombine_f32(vget_low_f32(*left), vget_low_f32(*right));
        *right = vcombine_f32(vget_high_f32(*left), vget_high_f32(*right));
        *left = top;
    }
    store_with_epilogue(2 * pairs, PAIR_VECTORS, sums, job, column);
}

// To run_tiles a pair is one row, so the stride that it was given is twice the true one.
INLINE void paired_rows(size_t bits, size_t pairs, const tap_gemm_job *given, prefetcher *ahead) {
    tap_gemm_job job = *given;
    job.c_stride /= 2;
    for (size_t column = 0; column < job.columns; column += (size_t)PAIR_VECTORS * LANES) {
        if (job.has_zero_points) {
            paired_tile(pairs, bits, true, &job, column, ahead);
        } else {
            paired_tile(pairs, bits, false, &job, column, ahead);
        }
    }
}

INLINE void nibble_pairs(size_t pairs, const tap_gemm_job *job, prefetcher *ahead) {
    paired_rows(4, pairs, job, ahead);
}

INLINE void byte_pairs(size_t pairs, const tap_gemm_job *job, prefetcher *ahead) {
    paired_rows(8, pairs, job, ahead);
}

ROW_KERNELS(nibble_pairs, BLOCK_PAIRS)
ROW_KERNELS(byte_pairs, BLOCK_PAIRS)

static void gemm_paired(const tap_gemm_job *job, size_t bits) {
    tap_gemm_job pairs = *job;
    pairs.rows /= 2;
    pairs.a_row_bytes *= 2;
    pairs.c_stride *= 2;
    run_tiles(&pairs, bits == 4 ? nibble_pairs_kernels : byte_pairs_kernels, BLOCK_PAIRS,
              block_fetches(job, bits));
    if (job->rows % 2) {
        tap_gemm_job last = *job;
        const size_t corner = (job->rows - 1) * job->c_stride;
        last.rows = 1;
        last.a = (const char *)job->a + (job->rows - 1) * job->a_row_bytes;
        last.c += corner;
        last.epilogue.residual = job->epilogue.residual ? job->epilogue.residual + corner : NULL;
        run_tiles(&last, (tile_row_kernel *const[]){bits == 4 ? nibble_rows_1 : byte_rows_1}, 1,
                  block_fetches(job, bits));
    }
}

static void gemm_paired4(const tap_gemm_job *job) {
    gemm_paired(job, 4);
}

static void gemm_paired8(const tap_gemm_job *job) {
    gemm_paired(job, 8);
}

#endif
