#include "quant/units.h"

#include "base/half.h"
#include "quant/gguf.h"
#include "quant/tile_rows.h"

enum { GROUPS = TAP_TILE_BLOCK / 4, MOST_BLOCKS = 8, MOST_WORDS = 53 };

static const tap_unit_format formats[] = {
    {TAP_MATRIX_Q4_1, TAP_INT32, 6, 1, 4, true, 20},
    {TAP_MATRIX_Q5_0, TAP_UINT32, 6, 1, 5, false, 22},
    {TAP_MATRIX_Q5_1, TAP_UINT32, 7, 1, 5, true, 24},
    {TAP_MATRIX_Q4_K, TAP_UINT32, 38, MOST_BLOCKS, 4, true, 144},
    {TAP_MATRIX_Q5_K, TAP_UINT32, 46, MOST_BLOCKS, 5, true, 176},
    {TAP_MATRIX_Q6_K, TAP_UINT32, MOST_WORDS, MOST_BLOCKS, 6, false, 210},
    {TAP_MATRIX_IQ4_NL, TAP_INT32, 5, 1, 4, false, 18, tap_gguf_levels},
};

const tap_unit_format *tap_unit_format_of(tap_matrix_format format) {
    const size_t index = (size_t)format - TAP_MATRIX_Q4_1;
    return index < TAP_COUNT_OF(formats) ? &formats[index] : NULL;
}

const tap_unit_format *tap_unit_format_of_tiles(const tap_tensor *tiled) {
    for (size_t i = 0; tiled->shape.rank == 4 && i < TAP_COUNT_OF(formats); i++) {
        if (tiled->dtype == formats[i].dtype && tiled->shape.dims[2] == (int64_t)formats[i].words) {
            return &formats[i];
        }
    }
    return NULL;
}

// Some bits of each of four bytes, or of one.
typedef struct field {
    uint8_t *bytes;
    size_t shift;
} field;

// One unit on its way. The side that is written starts zeroed.
typedef struct move {
    const tap_unit_format *format;
    uint8_t *gguf;
    uint8_t *tile;
    bool is_tiling;
} move;

static inline void move_bits(const move *m, field gguf, field tile, size_t bits, size_t bytes) {
    const field from = m->is_tiling ? gguf : tile;
    const field to = m->is_tiling ? tile : gguf;
    uint32_t source = 0;
    uint32_t target = 0;
    memcpy(&source, from.bytes, bytes);
    memcpy(&target, to.bytes, bytes);
    target |= (source >> from.shift & ((1U << bits) - 1) * 0x01010101U) << to.shift;
    memcpy(to.bytes, &target, bytes);
}

static void move_scale(const move *m, size_t offset, size_t word, float sign) {
    uint16_t half = 0;
    float real = 0;
    if (m->is_tiling) {
        memcpy(&half, m->gguf + offset, sizeof half);
        real = sign * tap_half_to_float(half);
        memcpy(m->tile + word * sizeof real, &real, sizeof real);
    } else {
        memcpy(&real, m->tile + word * sizeof real, sizeof real);
        half = tap_half_from_real(sign * real);
        memcpy(m->gguf + offset, &half, sizeof half);
    }
}

// Where a tile has the low four bits of a group of four codes, or the rest.
static field tile_codes(const tap_unit_format *f, uint8_t *tile, size_t block, size_t group,
                        bool is_high) {
    uint8_t *words = tile + (f->words - (f->blocks - block) * f->bits) * sizeof(uint32_t);
    const size_t place = is_high ? 32 + group * (f->bits - 4) : group * 4;
    return (field){words + place / 8 * sizeof(uint32_t), place % 8};
}

// quant/gguf.c lists the fields of each unit.
static void move_small_unit(const move *m) {
    const tap_unit_format *f = m->format;
    uint8_t *low = m->gguf + f->gguf_bytes - 16;
    move_scale(m, 0, 0, 1);
    if (f->has_minimums) {
        move_scale(m, 2, 1, 1);
    }
    for (size_t group = 0; group < GROUPS; group++) {
        move_bits(m, (field){low + group % 4 * 4, group / 4 * 4},
                  tile_codes(f, m->tile, 0, group, false), 4, 4);
        for (size_t i = 4 * group; f->bits == 5 && i < 4 * group + 4; i++) {
            const field high = tile_codes(f, m->tile, 0, group, true);
            move_bits(m, (field){low - 4 + i / 8, i % 8}, (field){high.bytes + i % 4, high.shift},
                      1, 1);
        }
    }
}

static void move_multiples(const move *m) {
    if (m->format->bits == 6) {
        move_scale(m, 208, 0, 1);
        for (size_t i = 0; i < 16; i++) {
            *(m->is_tiling ? &m->tile[4 + i] : &m->gguf[192 + i]) =
                (m->is_tiling ? m->gguf[192 + i] : m->tile[4 + i]) ^ 0x80;
        }
        return;
    }
    for (size_t which = 0; which < 2; which++) {
        uint8_t *shared = m->gguf + 4 + 4 * which;
        uint8_t *own = m->tile + 8 + 8 * which;
        move_scale(m, 2 * which, which, which ? -1 : 1);
        move_bits(m, (field){shared}, (field){own}, 6, 4);
        move_bits(m, (field){m->gguf + 12, 4 * which}, (field){own + 4}, 4, 4);
        move_bits(m, (field){shared, 6}, (field){own + 4, 4}, 2, 4);
    }
}

static void move_large_unit(const move *m) {
    const tap_unit_format *f = m->format;
    move_multiples(m);
    for (size_t b = 0; b < MOST_BLOCKS; b++) {
        const field low = f->bits == 6
                              ? (field){m->gguf + b / 4 * 64 + b % 2 * 32, b % 4 / 2 * 4}
                              : (field){m->gguf + f->gguf_bytes - 128 + b / 2 * 32, b % 2 * 4};
        const field high = f->bits == 6 ? (field){m->gguf + 128 + b / 4 * 32, b % 4 * 2}
                                        : (field){m->gguf + 16, b};
        for (size_t group = 0; group < GROUPS; group++) {
            move_bits(m, (field){low.bytes + 4 * group, low.shift},
                      tile_codes(f, m->tile, b, group, false), 4, 4);
            if (f->bits > 4) {
                move_bits(m, (field){high.bytes + 4 * group, high.shift},
                          tile_codes(f, m->tile, b, group, true), f->bits - 4, 4);
            }
        }
    }
}

void tap_move_units(const tap_unit_format *format, uint8_t *gguf, tap_run words, size_t count,
                    bool is_tiling) {
    for (size_t first = 0; first < count * format->words;
         first += format->words, gguf += format->gguf_bytes) {
        uint32_t tile[MOST_WORDS];
        memset(is_tiling ? (void *)tile : gguf, 0,
               is_tiling ? format->words * sizeof *tile : format->gguf_bytes);
        for (size_t i = 0; !is_tiling && i < format->words; i++) {
            memcpy(&tile[i], tap_tiled_word(words, first + i), sizeof *tile);
        }
        (format->blocks == 1 ? move_small_unit
                             : move_large_unit)(&(move){format, gguf, (uint8_t *)tile, is_tiling});
        for (size_t i = 0; is_tiling && i < format->words; i++) {
            memcpy(tap_tiled_word(words, first + i), &tile[i], sizeof *tile);
        }
    }
}

// The words of the unit that holds a weight.
static tap_run unit_at(const tap_block_matrix *m, size_t row, size_t weight) {
    const tap_unit_format *f = &formats[m->layout[0]];
    return tap_run_advance(tap_tiled_row(m->data, row),
                           weight / TAP_TILE_BLOCK / f->blocks * f->words);
}

static unsigned byte_at(tap_run unit, size_t index) {
    return (uint8_t)tap_tiled_word(unit, index / 4)[index % 4];
}

static tap_block_params read_params(const tap_block_matrix *m, size_t row, size_t block) {
    const tap_unit_format *f = &formats[m->layout[0]];
    const tap_run unit = unit_at(m, row, block * m->block_size);
    tap_block_params params = {0, f->has_minimums ? 0 : (float)(1 << (m->bits - 1))};
    memcpy(&params.scale, tap_tiled_word(unit, 0), sizeof(float));
    if (f->has_minimums) {
        memcpy(&params.minimum, tap_tiled_word(unit, 1), sizeof(float));
    }
    if (f->bits == 6) {
        params.scale *= (float)byte_at(unit, 4 + block % 16) - 128;
    } else if (f->blocks > 1) {
        params.scale *= (float)byte_at(unit, 8 + block % 8);
        params.minimum *= (float)byte_at(unit, 16 + block % 8);
    }
    return params;
}

static void unpack(const tap_block_matrix *m, size_t row, size_t first, size_t count,
                   const tap_block_params *params, uint8_t *codes) {
    (void)params;
    const tap_unit_format *f = &formats[m->layout[0]];
    const tap_run words =
        tap_run_advance(unit_at(m, row, first),
                        f->words - (f->blocks - first / TAP_TILE_BLOCK % f->blocks) * f->bits);
    for (size_t i = 0, k = first % TAP_TILE_BLOCK; i < count; i++, k++) {
        const size_t place = 32 + k / 4 * (f->bits - 4);
        const unsigned high = f->bits > 4 ? byte_at(words, place / 8 * 4 + k % 4) >> place % 8 : 0;
        const unsigned low = byte_at(words, k / 8 * 4 + k % 4) >> (k / 4 % 2 * 4) & 0xF;
        const unsigned code = (high << 4 | low) & ((1U << f->bits) - 1);
        codes[i] = (uint8_t)(f->levels ? f->levels[code] + 128 : (int)code);
    }
}

tap_block_matrix tap_unit_blocks(const tap_tensor *tiled, size_t rows) {
    static const tap_block_format reader = {read_params, unpack};
    const tap_unit_format *f = tap_unit_format_of_tiles(tiled);
    return (tap_block_matrix){&reader,
                              rows,
                              (size_t)tiled->shape.dims[1] * f->blocks * TAP_TILE_BLOCK,
                              f->bits == 6 ? TAP_TILE_BLOCK / 2 : TAP_TILE_BLOCK,
                              f->levels ? 8 : f->bits,
                              !f->has_minimums,
                              tiled,
                              .layout = {(size_t)(f - formats)}};
}
