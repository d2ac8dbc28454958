// Packs weights that are quantised in blocks, in any format that quant/blocks.h describes.

#include <string.h>

#include "backends/cpu/gemm/panels.h"

tap_blocks_key tap_blocks_key_for(const tap_panels *panels, const tap_block_matrix *matrix) {
    tap_blocks_key packing_key = {*panels, matrix->format, matrix->rows, matrix->block_size,
                                  matrix->bits};
    memcpy(packing_key.layout, matrix->layout, sizeof packing_key.layout);
    return packing_key;
}

// Writes one column of one block. Panels of 8 bits hold signed codes.
static void store_column(const tap_panels *panels, const tap_block_params *params,
                         const uint8_t codes[TAP_BLOCK_DEPTH], size_t column, char *block) {
    const size_t nr = panels->layout.nr;
    const bool has_nibbles = panels->layout.format == TAP_PANELS_BLOCKS4;
    memcpy(block + column * sizeof(float), &params->scale, sizeof(float));
    if (panels->has_zero_points) {
        block[nr * sizeof(float) + column] =
            (char)((int)params->zero_point - (has_nibbles ? 0 : 128));
    }
    char *words = block + tap_block_header_bytes(nr, panels->has_zero_points);
    words += column * sizeof(uint32_t);
    for (size_t k = 0; k < TAP_BLOCK_DEPTH;
         k += has_nibbles ? 8 : 4, words += nr * sizeof(uint32_t)) {
        uint32_t low = 0;
        uint32_t high = 0;
        memcpy(&low, codes + k, sizeof low);
        if (has_nibbles) {
            memcpy(&high, codes + k + sizeof low, sizeof high);
        }
        memcpy(words, &(uint32_t){has_nibbles ? low | high << 4 : low ^ 0x80808080}, sizeof low);
    }
}

static void pack_panel(const tap_panels *panels, const tap_block_matrix *m, size_t first_row,
                       size_t columns, char *block) {
    const size_t bits = panels->layout.format == TAP_PANELS_BLOCKS4 ? 4 : 8;
    tap_block_params params[TAP_GEMM_MAX_NR];
    float *minimums = (float *)(block + panels->bytes - tap_minimums_bytes(panels));
    for (size_t k = 0; k < m->depth; k += TAP_BLOCK_DEPTH) {
        const size_t count = tap_min_size(TAP_BLOCK_DEPTH, m->depth - k);
        const size_t index = k / m->block_size;
        const bool starts_block = k == index * m->block_size;
        for (size_t c = 0; c < columns; c++) {
            uint8_t codes[TAP_BLOCK_DEPTH] = {0};
            if (starts_block) {
                params[c] = m->format->params(m, first_row + c, index);
            }
            m->format->unpack(m, first_row + c, k, count, &params[c], codes);
            store_column(panels, &params[c], codes, c, block);
            if (panels->layout.has_minimums) {
                minimums[k / TAP_BLOCK_DEPTH * panels->layout.nr + c] = params[c].minimum;
            }
        }
        block += tap_block_bytes(panels->layout.nr, bits, panels->has_zero_points);
    }
}

static const tap_tensor *extra_input(const tap_packing *packing, size_t index) {
    return packing->extra_inputs[index] ? &packing->extra_inputs[index]->tensor : NULL;
}

void tap_pack_blocks(const tap_packing *packing, const tap_tensor *source, void *packed) {
    const tap_blocks_key *packing_key = packing->packing_key;
    const tap_panels *panels = &packing_key->panels;
    tap_block_matrix m = {packing_key->format,     packing_key->rows,      panels->k_steps,
                          packing_key->block_size, packing_key->bits,      .data = source,
                          extra_input(packing, 0), extra_input(packing, 1)};
    memcpy(m.layout, packing_key->layout, sizeof m.layout);
    for (size_t panel = packing->begin; panel < packing->end; panel++) {
        char *own = (char *)packed + panel * panels->bytes;
        const size_t first = panel % panels->count * panels->layout.nr;
        const size_t columns = tap_min_size(panels->layout.nr, panels->source.columns - first);
        if (columns < panels->layout.nr) {
            memset(own, 0, panels->bytes);
        }
        pack_panel(panels, &m, panel / panels->count * panels->source.columns + first, columns,
                   own);
    }
}
