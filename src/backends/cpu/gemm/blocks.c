// Packs weights that are quantised in blocks, either by the model or here.

#include <string.h>

#include "backends/cpu/gemm/panels.h"
#include "ops/quantized/quantization.h"
#include "ops/quantized/rounding.h"

_Static_assert((int)TAP_WEIGHT_BLOCK == (int)TAP_BLOCK_DEPTH,
               "the option's blocks are the kernels'");

// One column of one block. 8-bit codes are signed.
typedef struct column_block {
    float scale;
    int zero_point;
    uint8_t codes[TAP_BLOCK_DEPTH];
} column_block;

static size_t bits_of(const tap_panels *panels) {
    return panels->form == TAP_PANELS_BLOCKS4 ? 4 : 8;
}

static size_t block_bytes(const tap_panels *panels) {
    return tap_block_bytes(panels->width, bits_of(panels), panels->has_zero_points);
}

static void store_column(const tap_panels *panels, const column_block *from, size_t column,
                         char *block) {
    const size_t width = panels->width;
    memcpy(block + column * sizeof(float), &from->scale, sizeof(float));
    if (panels->has_zero_points) {
        block[width * sizeof(float) + column] = (char)from->zero_point;
    }
    char *words = block + tap_block_header_bytes(width, panels->has_zero_points);
    uint32_t groups[TAP_BLOCK_DEPTH / TAP_BLOCK_GROUP];
    memcpy(groups, from->codes, sizeof groups);
    for (size_t i = 0; i < bits_of(panels); i++) {
        const uint32_t word =
            bits_of(panels) == 4 ? groups[2 * i] | groups[2 * i + 1] << 4 : groups[i];
        memcpy(words + (i * width + column) * sizeof word, &word, sizeof word);
    }
}

void tap_pack_rounded(const tap_packing *packing, const tap_tensor *source, void *packed) {
    const tap_panels *panels = packing->recipe;
    const tap_dtype dtype = bits_of(panels) == 4 ? TAP_INT4 : TAP_INT8;
    const int zero_point = dtype == TAP_INT4 ? 8 : 0;
    const size_t width = panels->width;
    char *block = packed;
    for (size_t panel = 0; panel < panels->matrices * panels->count; panel++) {
        for (size_t first = 0; first < panels->lines; first += TAP_BLOCK_DEPTH) {
            const size_t count = tap_min_size(TAP_BLOCK_DEPTH, panels->lines - first);
            float lines[TAP_BLOCK_DEPTH * TAP_GEMM_MAX_COLUMNS];
            tap_read_lines(panels, source, panel, first, count, lines);
            for (size_t c = 0; c < width; c++) {
                column_block own = {tap_weight_scale(lines + c, count, width, dtype, true)};
                for (size_t i = 0; i < count; i++) {
                    const int step = tap_weight_step(lines[i * width + c], own.scale, dtype);
                    own.codes[i] = (uint8_t)(step + zero_point);
                }
                store_column(panels, &own, c, block);
            }
            block += block_bytes(panels);
        }
    }
}

static void unpack_codes(const uint8_t *restrict bytes, size_t bits, uint8_t *restrict codes) {
    if (bits == 8) {
        for (size_t i = 0; i < TAP_BLOCK_DEPTH; i++) {
            codes[i] = bytes[i] ^ 0x80;
        }
    } else if (bits == 4) {
        for (size_t i = 0; i < TAP_BLOCK_DEPTH / 2; i++) {
            codes[2 * i] = bytes[i] & 0xF;
            codes[2 * i + 1] = bytes[i] >> 4;
        }
    } else {
        for (size_t i = 0; i < TAP_BLOCK_DEPTH; i++) {
            codes[i] = (uint8_t)tap_packed_code(bytes, i, bits);
        }
    }
}

static void pack_nbits_column(const tap_packing *packing, const tap_tensor *source, size_t column,
                              char *panel) {
    enum { SCALES, ZERO_POINTS };
    const tap_nbits_recipe *recipe = packing->recipe;
    const tap_panels *panels = &recipe->panels;
    const size_t bits = recipe->bits;
    const size_t blocks = tap_divide_up(panels->lines, recipe->block_size);
    const uint8_t *codes =
        (uint8_t *)source->data + column * blocks * recipe->block_size * bits / 8;
    const tap_value *zero_points = packing->companions[ZERO_POINTS];
    const size_t place = column % panels->width;
    double scales[TAP_CHUNK];
    for (size_t b = 0, line = 0; b < blocks; b++) {
        if (b % TAP_CHUNK == 0) {
            tap_load_reals(
                tap_tensor_run(&packing->companions[SCALES]->tensor, column * blocks + b),
                tap_min_size(TAP_CHUNK, blocks - b), scales);
        }
        column_block own = {(float)scales[b % TAP_CHUNK], 1 << (bits - 1)};
        if (zero_points) {
            const uint8_t *bytes = zero_points->tensor.data;
            own.zero_point =
                tap_packed_code(bytes + column * tap_divide_up(blocks * bits, 8), b, bits);
        }
        own.zero_point -= bits == 8 ? 128 : 0;
        const size_t end = tap_min_size(line + recipe->block_size, panels->lines);
        for (; line < end; line += TAP_BLOCK_DEPTH, panel += block_bytes(panels)) {
            unpack_codes(codes + line * bits / 8, bits, own.codes);
            store_column(panels, &own, place, panel);
        }
    }
}

void tap_pack_nbits(const tap_packing *packing, const tap_tensor *source, void *packed) {
    const tap_panels *panels = packing->recipe;
    memset((char *)packed + (panels->count - 1) * panels->bytes, 0, panels->bytes);
    for (size_t column = 0; column < panels->source.columns; column++) {
        pack_nbits_column(packing, source, column,
                          (char *)packed + column / panels->width * panels->bytes);
    }
}
