// What every GEMM kernel shares: cutting a job into tiles, prefetching, and storing a tile's sums.
// Loops over a tile's rows and vectors are unrolled, which keeps the sums in registers.

#ifndef TAP_KERNELS_VECTOR_TILES_H
#define TAP_KERNELS_VECTOR_TILES_H

#include "base/numbers.h"
#include "kernels/vector/maths.h"

enum { GEMM_COLUMNS = GEMM_VECTORS * LANES, MOST_TILE_ROWS = 8, MOST_TILE_VECTORS = 8 };

_Static_assert((int)GEMM_COLUMNS <= (int)TAP_GEMM_MAX_COLUMNS, "callers size their buffers by it");

enum { CACHE_LINE = 64 };

typedef vec tile_sums[MOST_TILE_ROWS][MOST_TILE_VECTORS];

// Walks over the upcoming memory at the pace that ends with the job.
typedef struct prefetcher {
    uintptr_t at;
    size_t step;
} prefetcher;

INLINE void prefetch(prefetcher *ahead) {
    __builtin_prefetch((const void *)ahead->at, 0, 2);
    ahead->at += ahead->step;
}

// Does a fixed number of rows from `row`, across all the job's columns.
typedef void tile_row_kernel(const tap_gemm_job *job, size_t row, prefetcher *ahead);

// Defines `name##_<count>`, in which `name` is inlined with that many rows.
#define WITH_ROWS(name, count)                                                                     \
    static void name##_##count(const tap_gemm_job *job, size_t row, prefetcher *ahead) {           \
        name(count, job, row, ahead);                                                              \
    }

// `kernels[n - 1]` does n rows, and prefetches `fetches` times in each segment of a panel.
INLINE void run_tiles(const tap_gemm_job *job, tile_row_kernel *const *kernels, size_t most,
                      size_t fetches) {
    size_t tiles = tap_divide_up(job->rows, most);
    fetches *= tiles * tap_divide_up(job->columns, GEMM_COLUMNS) * job->segments;
    prefetcher ahead = {
        job->upcoming,
        tap_min_size(fetches ? tap_divide_up(job->upcoming_bytes, fetches) : 0, CACHE_LINE)};
    for (size_t row = 0; tiles; tiles--) {
        // The last few share the rest evenly, as a thin tile has too few sums to hide latency.
        const size_t rows = tiles > 3 ? most : tap_divide_up(job->rows - row, tiles);
        kernels[rows - 1](job, row, &ahead);
        row += rows;
    }
}

INLINE const void *piece_of(const tap_gemm_job *job, size_t row, size_t segment) {
    return job->pieces ? job->pieces[row * job->segments + segment]
                       : (const char *)job->a + row * job->a_row_bytes;
}

INLINE void clear_sums(size_t rows, size_t vectors, tile_sums sums) {
    UNROLLED (r, rows) {
        UNROLLED (v, vectors) {
            sums[r][v] = vec_set(0);
        }
    }
}

INLINE void store_sums(size_t rows, size_t vectors, tile_sums sums, const tap_gemm_job *job,
                       size_t row, size_t column) {
    const tap_finish finish = job->finish;
    const size_t stride = job->c_stride;
    const size_t corner = row * stride + column;
    float *const c = job->c + corner;
    if (finish.bias) {
        UNROLLED (v, vectors) {
            const vec bias = vec_load(finish.bias + column + v * LANES);
            UNROLLED (r, rows) {
                sums[r][v] += bias;
            }
        }
    }
    if (finish.residual) {
        UNROLLED (r, rows) {
            UNROLLED (v, vectors) {
                sums[r][v] += vec_load(finish.residual + corner + r * stride + v * LANES);
            }
        }
    }
    UNROLLED (r, rows) {
        UNROLLED (v, vectors) {
            vec_store(c + r * stride + v * LANES, vec_clamp(sums[r][v], finish.low, finish.high));
        }
    }
}

// Ragged tiles are rare, so they share one copy of the code.
static __attribute__((noinline)) void store_ragged_row(const vec *sums, const tap_gemm_job *job,
                                                       size_t row, size_t column) {
    const size_t corner = row * job->c_stride + column;
    const tap_finish *finish = &job->finish;
    for (size_t i = 0; column + i < job->columns; i += LANES) {
        const size_t left = job->columns - column - i;
        store_some(job->c + corner + i, finish_sum(*sums++, finish, column + i, corner + i, left),
                   left);
    }
}

INLINE void finish_tile(size_t rows, size_t vectors, tile_sums sums, const tap_gemm_job *job,
                        size_t row, size_t column) {
    if (job->columns - column >= vectors * LANES) {
        store_sums(rows, vectors, sums, job, row, column);
        return;
    }
    vec kept[MOST_TILE_ROWS][MOST_TILE_VECTORS];
    UNROLLED (r, rows) {
        UNROLLED (v, vectors) {
            kept[r][v] = sums[r][v];
        }
    }
    for (size_t r = 0; r < rows; r++) {
        store_ragged_row(kept[r], job, row + r, column);
    }
}

#endif
