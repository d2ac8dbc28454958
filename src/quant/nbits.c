#include "quant/nbits.h"

#include <string.h>

enum { ROW_BYTES, BLOCKS_IN_ROW }; // in `layout`

// Gives each of eight 4-bit codes a byte.
static uint64_t spread_nibbles(const uint8_t *bytes) {
    uint32_t packed = 0;
    memcpy(&packed, bytes, sizeof packed);
    uint64_t codes = packed;
    codes = (codes | codes << 16) & 0x0000FFFF0000FFFF;
    codes = (codes | codes << 8) & 0x00FF00FF00FF00FF;
    return (codes | codes << 4) & 0x0F0F0F0F0F0F0F0F;
}

static float float_at(const tap_tensor *tensor, size_t index) {
    float value = 0;
    if (tensor->dtype != TAP_FLOAT32) {
        return (float)tap_real_at(tensor, index);
    }
    memcpy(&value, (const char *)tensor->data + index * sizeof value, sizeof value);
    return value;
}

static tap_block_params read_params(const tap_block_matrix *m, size_t row, size_t block) {
    const size_t blocks = m->layout[BLOCKS_IN_ROW];
    tap_block_params params = {float_at(m->scales, row * blocks + block),
                               (float)(1 << (m->bits - 1))};
    if (m->zero_points && m->zero_points->dtype == TAP_UINT8) {
        const uint8_t *bytes = m->zero_points->data;
        params.zero_point = (float)tap_packed_code(bytes + row * tap_divide_up(blocks * m->bits, 8),
                                                   block, m->bits);
    } else if (m->zero_points) {
        params.zero_point = float_at(m->zero_points, row * blocks + block);
    }
    return params;
}

static void unpack(const tap_block_matrix *m, size_t row, size_t first, size_t count,
                   const tap_block_params *params, uint8_t *restrict codes) {
    (void)params;
    const uint8_t *restrict bytes = (const uint8_t *)m->data->data + row * m->layout[ROW_BYTES];
    if (m->bits == 8) {
        memcpy(codes, bytes + first, count);
    } else if (m->bits == 4 && first % 2 == 0 && count % 8 == 0) {
        for (size_t i = 0; i < count; i += 8) {
            memcpy(codes + i, &(uint64_t){spread_nibbles(bytes + (first + i) / 2)}, 8);
        }
    } else {
        for (size_t i = 0; i < count; i++) {
            codes[i] = (uint8_t)tap_packed_code(bytes, first + i, m->bits);
        }
    }
}

tap_block_matrix tap_nbits_matrix(size_t rows, size_t depth, size_t block_size, size_t bits,
                                  const tap_tensor *codes, const tap_tensor *scales,
                                  const tap_tensor *zero_points) {
    static const tap_block_format format = {read_params, unpack};
    const size_t row_bytes = tap_round_up(depth, block_size) * bits / 8;
    return (tap_block_matrix){
        &format,      rows,  depth,  block_size,  bits,
        !zero_points, codes, scales, zero_points, {row_bytes, tap_divide_up(depth, block_size)}};
}
