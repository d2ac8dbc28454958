// What every GEMM kernel shares: cutting a job into tiles, prefetching, and storing a tile's sums.
// Loops over a tile's rows and vectors are unrolled, which keeps the sums in registers.

#ifndef TAP_KERNELS_VECTOR_TILES_H
#define TAP_KERNELS_VECTOR_TILES_H

#include "base/numbers.h"
#include "kernels/vector/maths.h"

enum { NR = NR_VECTORS * LANES, MAX_MR = 8, MOST_TILE_VECTORS = 8 };

_Static_assert(NR % 4 == 0 && TAP_GEMM_MAX_NR % NR == 0, "packers and threads rely on it");
_Static_assert(!HAS_MASKS || NR_VECTORS == 1, "only a tile's last vector can be ragged");
_Static_assert((int)NR_VECTORS <= (int)MOST_TILE_VECTORS, "a tile's sums must hold it");

enum { CACHE_LINE = 64 };

typedef vec tile_sums[MAX_MR][MOST_TILE_VECTORS];

// Walks over the upcoming memory at the pace that ends with the job.
typedef struct prefetcher {
    uintptr_t at;
    size_t step;
} prefetcher;

// Prefetches `count` times for each panel that a tile spans.
INLINE void prefetch(size_t vectors, size_t count, prefetcher *ahead) {
    UNROLLED (i, tap_divide_up(vectors, NR_VECTORS) * count) {
        __builtin_prefetch((const void *)ahead->at, 0, 2);
        ahead->at += ahead->step;
    }
}

// The same place in each of the panels that a tile spans.
typedef struct tile_k_steps {
    const char *at;
    size_t panel_bytes;
} tile_k_steps;

INLINE const char *panel_of(const tap_gemm_job *job, size_t column) {
    return (const char *)job->b + column / NR * job->panel_bytes;
}

INLINE tile_k_steps first_k_steps(const tap_gemm_job *job, size_t column) {
    return (tile_k_steps){panel_of(job, column), job->panel_bytes};
}

// The place in the panel that holds vector `v` of a tile.
INLINE const char *panel_with(tile_k_steps b, size_t v) {
    return b.at + v / NR_VECTORS * b.panel_bytes;
}

// That vector itself, if each column has four bytes there.
INLINE const char *vector_of(tile_k_steps b, size_t v) {
    return panel_with(b, v) + v % NR_VECTORS * sizeof(vec);
}

// The vectors in the next tile of a row, of at most `most`. Where panels are one vector wide, the
// last two tiles share what is left, since a thin tile has too few sums to hide latency.
INLINE size_t tile_width(const tap_gemm_job *job, size_t column, size_t most) {
    if (NR_VECTORS > 1) {
        return most;
    }
    const size_t rest = tap_divide_up(job->columns - column, LANES);
    return rest > 2 * most ? most : rest > most ? tap_divide_up(rest, 2) : rest;
}

// Calls `tile(vectors, ...)` for each tile from `column` on, with `vectors` a constant, and
// advances `column`.
#define EACH_TILE(job, column, most, tile, ...)                                                    \
    for (size_t width_ = 0; (column) < (job)->columns; (column) += width_ * LANES) {               \
        width_ = tile_width(job, column, most);                                                    \
        if (NR_VECTORS > 1 || width_ >= (most) || (most) == 1) {                                   \
            tile(most, __VA_ARGS__);                                                               \
        } else if (width_ == 1 || (most) == 2) {                                                   \
            tile(1, __VA_ARGS__);                                                                  \
        } else if (width_ == 2 || (most) == 3) {                                                   \
            tile(2, __VA_ARGS__);                                                                  \
        } else {                                                                                   \
            tile(3, __VA_ARGS__);                                                                  \
        }                                                                                          \
    }

// Does a fixed number of the job's first rows, across all its columns. The job always has
// `indirection`.
typedef void tile_row_kernel(const tap_gemm_job *job, prefetcher *ahead);

// Defines `name##_<count>`, in which `name` is inlined with that many rows, if that is up to
// `most`.
#define WITH_ROWS(name, count, most)                                                               \
    static void name##_##count(const tap_gemm_job *job, prefetcher *ahead) {                       \
        if ((count) <= (most)) {                                                                   \
            name(count, job, ahead);                                                               \
        }                                                                                          \
    }

// Defines `name##_kernels` for run_tiles.
#define ROW_KERNELS(name, most)                                                                    \
    _Static_assert((int)(most) <= (int)MAX_MR && MAX_MR == 8,                                      \
                   "every height of tile needs a kernel");                                         \
    WITH_ROWS(name, 1, most)                                                                       \
    WITH_ROWS(name, 2, most)                                                                       \
    WITH_ROWS(name, 3, most)                                                                       \
    WITH_ROWS(name, 4, most)                                                                       \
    WITH_ROWS(name, 5, most)                                                                       \
    WITH_ROWS(name, 6, most)                                                                       \
    WITH_ROWS(name, 7, most)                                                                       \
    WITH_ROWS(name, 8, most)                                                                       \
    static tile_row_kernel *const name##_kernels[] = {name##_1, name##_2, name##_3, name##_4,      \
                                                      name##_5, name##_6, name##_7, name##_8};

// `kernels[n - 1]` does n rows, and prefetches `fetches` times in each segment of a panel.
static void run_tiles(const tap_gemm_job *job, tile_row_kernel *const *kernels, size_t most,
                      size_t fetches) {
    size_t tiles = job->columns ? tap_divide_up(job->rows, most) : 0;
    fetches *= tiles * tap_divide_up(job->columns, NR) * job->segments;
    const size_t step = fetches ? tap_divide_up(job->upcoming_bytes, fetches) : 0;
    prefetcher ahead = {job->upcoming, tap_min_size(step, CACHE_LINE)};
    const void *dense[MAX_MR];
    tap_gemm_job rest = *job;
    for (size_t row = 0; tiles; tiles--) {
        // The last few share the rest evenly, as a thin tile has too few sums to hide latency.
        const size_t rows = tiles > 3 ? most : tap_divide_up(job->rows - row, tiles);
        for (size_t r = 0; !job->indirection && r < rows; r++) {
            dense[r] = (const char *)job->a + (row + r) * job->a_row_bytes;
        }
        rest.indirection = job->indirection ? job->indirection + row * job->segments : dense;
        rest.c = job->c + row * job->c_stride;
        if (job->epilogue.residual) {
            rest.epilogue.residual = job->epilogue.residual + row * job->c_stride;
        }
        kernels[rows - 1](&rest, &ahead);
        row += rows;
    }
}

INLINE const void *segment_of(const tap_gemm_job *job, size_t row, size_t segment) {
    return job->indirection[row * job->segments + segment];
}

// Asks for the lines that a tile will end by reading and writing, so that they come while it sums.
INLINE void fetch_results(size_t rows, size_t vectors, const tap_gemm_job *job, size_t column) {
    enum { LINE = CACHE_LINE / sizeof(float) };
    if (!job->is_result_far) {
        return;
    }
    const uintptr_t c = (uintptr_t)(job->c + column);
    const uintptr_t residual =
        job->epilogue.residual ? (uintptr_t)(job->epilogue.residual + column) : c;
    UNROLLED (r, rows) {
        UNROLLED (line, tap_divide_up(vectors * LANES, LINE)) {
            const size_t offset = (r * job->c_stride + line * LINE) * sizeof(float);
            __builtin_prefetch((const void *)(c + offset), 1, 2);
            if (residual != c) {
                __builtin_prefetch((const void *)(residual + offset), 0, 2);
            }
        }
    }
}

INLINE void clear_sums(size_t rows, size_t vectors, tile_sums sums) {
    UNROLLED (r, rows) {
        UNROLLED (v, vectors) {
            sums[r][v] = vec_set(0);
        }
    }
}

// Most products have no bounds, or only a lower one.
INLINE void clamp_sums(size_t rows, size_t vectors, tile_sums sums, float low, float high) {
    if (low > -INFINITY) {
        UNROLLED (i, rows * vectors) {
            sums[i / vectors][i % vectors] = vec_at_least(sums[i / vectors][i % vectors], low);
        }
    }
    if (high < INFINITY) {
        UNROLLED (i, rows * vectors) {
            sums[i / vectors][i % vectors] = vec_at_most(sums[i / vectors][i % vectors], high);
        }
    }
}

INLINE void store_sums(size_t rows, size_t vectors, tile_sums sums, const tap_gemm_job *job,
                       size_t column) {
    const tap_kernel_epilogue epilogue = job->epilogue;
    const size_t stride = job->c_stride;
    const size_t last = HAS_MASKS ? job->columns - column - (vectors - 1) * LANES : LANES;
    float *const c = job->c + column;
    if (epilogue.bias) {
        UNROLLED (v, vectors) {
            const vec bias =
                load_some(epilogue.bias + column + v * LANES, v + 1 < vectors ? LANES : last);
            UNROLLED (r, rows) {
                sums[r][v] += bias;
            }
        }
    }
    if (epilogue.residual) {
        UNROLLED (r, rows) {
            UNROLLED (v, vectors) {
                sums[r][v] += load_some(epilogue.residual + r * stride + column + v * LANES,
                                        v + 1 < vectors ? LANES : last);
            }
        }
    }
    clamp_sums(rows, vectors, sums, epilogue.low, epilogue.high);
    UNROLLED (r, rows) {
        UNROLLED (v, vectors) {
            store_some(c + r * stride + v * LANES, sums[r][v], v + 1 < vectors ? LANES : last);
        }
    }
}

// Ragged tiles are rare, so they share one copy of the code.
static __attribute__((noinline)) void store_ragged_row(const vec *sums, const tap_gemm_job *job,
                                                       size_t row, size_t column) {
    const size_t corner = row * job->c_stride + column;
    const tap_kernel_epilogue *epilogue = &job->epilogue;
    for (size_t i = 0; column + i < job->columns; i += LANES) {
        const size_t left = job->columns - column - i;
        store_some(job->c + corner + i,
                   apply_epilogue(*sums++, epilogue, column + i, corner + i, left), left);
    }
}

INLINE void store_with_epilogue(size_t rows, size_t vectors, tile_sums sums,
                                const tap_gemm_job *job, size_t column) {
    if (HAS_MASKS || job->columns - column >= vectors * LANES) {
        store_sums(rows, vectors, sums, job, column);
        return;
    }
    vec kept[MAX_MR][MOST_TILE_VECTORS];
    UNROLLED (r, rows) {
        UNROLLED (v, vectors) {
            kept[r][v] = sums[r][v];
        }
    }
    for (size_t r = 0; r < rows; r++) {
        store_ragged_row(kept[r], job, r, column);
    }
}

// Leaves a job that has no indirection with its later rows.
INLINE void skip_rows(tap_gemm_job *job, size_t rows) {
    job->rows -= rows;
    if (job->rows) {
        job->a = (const char *)job->a + rows * job->a_row_bytes;
        job->c += rows * job->c_stride;
        job->epilogue.residual =
            job->epilogue.residual ? job->epilogue.residual + rows * job->c_stride : NULL;
    }
}

#endif
