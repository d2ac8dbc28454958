// The GEMM kernel for tiles of units. An instruction set first defines:
// - add_small_dots, which adds to each lane the products of four codes below 64 with four signed
//   bytes, and widen_small_dots, which makes int32 of such sums;
// - SMALL_DOTS_WRAP, which is 1 if they are summed in 16 bits;
// - add_level_dots, which does so in int32 for signed bytes, each taken as LEVEL_BIAS more.

#ifndef TAP_KERNELS_VECTOR_UNITS_H
#define TAP_KERNELS_VECTOR_UNITS_H

#include "kernels/vector/integer.h"

enum { UNIT_MR = (int)LANES < (int)TAP_UNIT_COLUMNS ? 4 : 8 };
enum { WORD_LINE = TAP_UNIT_COLUMNS * sizeof(int32_t), FETCH_AHEAD = 32 * WORD_LINE };

// Stands for the bits of codes that index a table of levels.
enum { LEVELS = 0 };

// Of one block, for a vector of columns. Only 6 bits have a scale for each half.
typedef struct unit_scales {
    vec scales[2];
    vec minimums;
} unit_scales;

INLINE vec real_word(const char *words, size_t index) {
    vec reals;
    memcpy(&reals, words + index * WORD_LINE, sizeof reals);
    return reals;
}

INLINE vec multiple_at(const char *words, size_t first, size_t index) {
    const ivec bytes = ivec_load(words + (first + index / 4) * WORD_LINE);
    return vec_from_ints(bytes >> (int)(index % 4 * 8) & 0xFF);
}

INLINE unit_scales scales_of(size_t bits, const tap_panel_layout *panel, const char *unit,
                             size_t block) {
    const vec scale = real_word(unit, 0);
    if (bits == LEVELS) {
        return (unit_scales){{scale}, scale * (float)-LEVEL_BIAS};
    }
    if (bits == 6) {
        return (unit_scales){{scale * (multiple_at(unit, 1, 2 * block) - 128),
                              scale * (multiple_at(unit, 1, 2 * block + 1) - 128)}};
    }
    if (panel->unit_blocks > 1) {
        return (unit_scales){{scale * multiple_at(unit, 2, block)},
                             real_word(unit, 1) * multiple_at(unit, 4, block)};
    }
    return (unit_scales){{scale}, panel->has_minimums ? real_word(unit, 1) : scale * -16};
}

INLINE ivec small_codes(size_t bits, const char *words, size_t group) {
    const ivec low = ivec_load(words + group / 2 * WORD_LINE) >> (int)(group % 2 * 4) & 0x0F0F0F0F;
    if (bits == 4) {
        return low;
    }
    const size_t place = group * (bits - 4);
    const ivec high = ivec_load(words + (4 + place / 8) * WORD_LINE) >> (int)(place % 8);
    return low | (high & (bits == 5 ? 0x01010101 : 0x03030303)) << 4;
}

// Sets dots[r] to the products of `count` groups from `first`.
INLINE void dot_groups(size_t bits, size_t rows, ivec *dots, const tap_block *const *a,
                       const char *words, size_t first, size_t count) {
    const size_t run = SMALL_DOTS_WRAP ? (size_t)128 >> bits : count;
    ivec parts[UNIT_MR];
    UNROLLED (i, count) {
        const ivec codes = small_codes(bits, words, first + i);
        UNROLLED (r, rows) {
            parts[r] =
                add_small_dots(i % run ? parts[r] : (ivec){0}, codes, group_of(a[r], first + i));
            if ((i + 1) % run == 0) {
                dots[r] = widen_small_dots(parts[r]) + (i < run ? (ivec){0} : dots[r]);
            }
        }
    }
}

INLINE void dot_levels(size_t rows, ivec *dots, const tap_block *const *a, const char *words,
                       const int8_t *table) {
    UNROLLED (group, BLOCK_GROUPS) {
        const ivec levels = ivec_look_up(table, small_codes(4, words, group));
        UNROLLED (r, rows) {
            dots[r] = add_level_dots(group ? dots[r] : (ivec){0}, levels, group_of(a[r], group));
        }
    }
}

INLINE void add_unit_block(size_t bits, size_t rows, tile_sums sums, size_t v,
                           const tap_block *const *a, const char *words, const unit_scales *own,
                           const int8_t *levels) {
    const size_t parts = bits == 6 ? 2 : 1;
    UNROLLED (part, parts) {
        ivec dots[UNIT_MR];
        if (bits == LEVELS) {
            dot_levels(rows, dots, a, words, levels);
        } else {
            dot_groups(bits, rows, dots, a, words, part * BLOCK_GROUPS / 2, BLOCK_GROUPS / parts);
        }
        const vec minimums = bits == 6 ? own->scales[part] * -32 : own->minimums;
        UNROLLED (r, rows) {
            const vec products = vec_from_ints(dots[r]) * own->scales[part];
            sums[r][v] = vec_fma(products, vec_set(a[r]->scale), sums[r][v]);
            sums[r][v] = vec_fma(minimums, vec_set(bits == 6 ? a[r]->half_sums[part] : a[r]->sum),
                                 sums[r][v]);
        }
    }
}

INLINE void units_tile(size_t bits, size_t rows, size_t vectors, const tap_gemm_job *job,
                       size_t column) {
    const tap_panel_layout panel = *job->panel;
    const size_t lines = bits == LEVELS ? 4 : bits;
    const char *unit = (const char *)job->b + column / TAP_UNIT_COLUMNS * job->panel_bytes +
                       column % TAP_UNIT_COLUMNS * sizeof(int32_t);
    const tap_block *a[UNIT_MR];
    UNROLLED (r, rows) {
        a[r] = (const tap_block *)((const char *)job->a + r * job->a_row_bytes);
    }
    tile_sums sums;
    clear_sums(rows, vectors, sums);
    for (size_t k = 0; k < job->depth; k += panel.unit_blocks * TAP_BLOCK_DEPTH) {
        const char *words = unit + (panel.unit_words - panel.unit_blocks * lines) * WORD_LINE;
        for (size_t block = 0; block < panel.unit_blocks; block++, words += lines * WORD_LINE) {
            UNROLLED (line, lines + 1) {
                __builtin_prefetch(
                    (const void *)((uintptr_t)words + FETCH_AHEAD + line * WORD_LINE));
            }
            UNROLLED (v, vectors) {
                const unit_scales own = scales_of(bits, &panel, unit + v * sizeof(vec), block);
                add_unit_block(bits, rows, sums, v, a, words + v * sizeof(vec), &own, panel.levels);
            }
            UNROLLED (r, rows) {
                a[r]++;
            }
        }
        unit = words;
    }
    store_with_epilogue(rows, vectors, sums, job, column);
}

INLINE void unit_rows(size_t bits, size_t rows, const tap_gemm_job *job) {
    const size_t vectors = tap_min_size(TAP_UNIT_COLUMNS / LANES, rows == 1 ? 4 : 2);
    for (size_t column = 0; column < job->columns; column += vectors * LANES) {
        units_tile(bits, rows, vectors, job, column);
    }
}

INLINE void units_of(size_t bits, const tap_gemm_job *job) {
    for (tap_gemm_job rest = *job; rest.rows;) {
        const size_t rows = rest.rows < UNIT_MR ? 1 : UNIT_MR;
        if (rows == 1) {
            unit_rows(bits, 1, &rest);
        } else {
            unit_rows(bits, UNIT_MR, &rest);
        }
        skip_rows(&rest, rows);
    }
}

static void gemm_units(const tap_gemm_job *job) {
    if (job->panel->levels) {
        units_of(LEVELS, job);
    } else if (job->panel->bits == 4) {
        units_of(4, job);
    } else if (job->panel->bits == 5) {
        units_of(5, job);
    } else {
        units_of(6, job);
    }
}

#define UNITS_KERNEL                                                                               \
    {                                                                                              \
        gemm_units, UNIT_MR, TAP_INT8, {                                                           \
            TAP_PANELS_UNITS, TAP_UNIT_COLUMNS                                                     \
        }                                                                                          \
    }

#endif
