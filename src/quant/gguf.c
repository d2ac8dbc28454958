// Each format's comment lists the fields of its unit, with their sizes in bytes.

#include "quant/gguf.h"

#include "base/half.h"
#include "base/numbers.h"

// One weight, as code * scale + minimum.
typedef struct weight {
    int code;
    float scale;
    float minimum;
} weight;

struct tap_gguf_format {
    const char *name;
    size_t unit_weights;
    size_t unit_bytes;
    size_t block_size; // the weights that share a scale
    size_t bits;       // of its codes once `zero_point` is added to them
    int zero_point;
    bool has_minimum;
    weight (*read)(const uint8_t *unit, size_t index);
};

static float half(const uint8_t *bytes) {
    return tap_half_to_float((uint16_t)(bytes[0] | bytes[1] << 8));
}

static int signed_byte(uint8_t byte) {
    return (byte ^ 128) - 128;
}

// Codes are laid down in stripes of `width` bytes: first in the lowest bits of every byte of the
// stripe, then in the next bits of every byte, and so on.
static int code(const uint8_t *bytes, size_t bits, size_t width, size_t i) {
    const size_t per_stripe = width * 8 / bits;
    const size_t shift = i % per_stripe / width * bits;
    return bytes[i / per_stripe * width + i % width] >> shift & ((1 << bits) - 1);
}

// scale 2, signs 16
static weight q1_0(const uint8_t *unit, size_t i) {
    return (weight){2 * code(unit + 2, 1, 1, i) - 1, half(unit)};
}

// scale 2, codes 16
static weight q2_0(const uint8_t *unit, size_t i) {
    return (weight){code(unit + 2, 2, 1, i) - 1, half(unit)};
}

// scale 2, codes 16
static weight q4_0(const uint8_t *unit, size_t i) {
    return (weight){code(unit + 2, 4, 16, i) - 8, half(unit)};
}

// scale 2, offset 2, codes 16
static weight q4_1(const uint8_t *unit, size_t i) {
    return (weight){code(unit + 4, 4, 16, i), half(unit), half(unit + 2)};
}

// high bits 4, low bits 16
static int five_bits(const uint8_t *bytes, size_t i) {
    return code(bytes, 1, 1, i) << 4 | code(bytes + 4, 4, 16, i);
}

// scale 2, codes 20
static weight q5_0(const uint8_t *unit, size_t i) {
    return (weight){five_bits(unit + 2, i) - 16, half(unit)};
}

// scale 2, offset 2, codes 20
static weight q5_1(const uint8_t *unit, size_t i) {
    return (weight){five_bits(unit + 4, i), half(unit), half(unit + 2)};
}

// scale 2, codes 32
static weight q8_0(const uint8_t *unit, size_t i) {
    return (weight){signed_byte(unit[2 + i]), half(unit)};
}

// scale 2, sum 2, codes 32
static weight q8_1(const uint8_t *unit, size_t i) {
    return (weight){signed_byte(unit[4 + i]), half(unit)};
}

// The K formats give each group of 16 or 32 elements its own multiples of the scale and offset.

// multiples 16, codes 64, scale 2, offset 2
static weight q2_k(const uint8_t *unit, size_t i) {
    const uint8_t multiples = unit[i / 16];
    const float scale = half(unit + 80) * (float)(multiples & 15);
    return (weight){code(unit + 16, 2, 32, i), scale, -half(unit + 82) * (float)(multiples >> 4)};
}

// high bits 32, low bits 64, the multiples' low bits 8 and high bits 4, scale 2
static weight q3_k(const uint8_t *unit, size_t i) {
    const int multiple = code(unit + 104, 2, 4, i / 16) << 4 | code(unit + 96, 4, 8, i / 16);
    const int value = code(unit, 1, 32, i) << 2 | code(unit + 32, 2, 32, i);
    return (weight){value - 4, half(unit + 108) * (float)(multiple - 32)};
}

// One of eight 6-bit multiples: `which` is 0 for those of the scale, and 1 for those of the offset.
// The last four lie in nibbles of their own and in the bits that the first four leave over.
static float six_bits(const uint8_t *bytes, size_t which, size_t group) {
    const uint8_t shared = bytes[4 * which + group % 4];
    if (group < 4) {
        return (float)(shared & 63);
    }
    return (float)(shared >> 6 << 4 | code(bytes + 8, 4, 4, 4 * which + group % 4));
}

// scale 2, offset 2, multiples 12
static weight scale_k(const uint8_t *unit, size_t i, int value) {
    const float scale = half(unit) * six_bits(unit + 4, 0, i / 32);
    return (weight){value, scale, -half(unit + 2) * six_bits(unit + 4, 1, i / 32)};
}

// scales 16, codes 128
static weight q4_k(const uint8_t *unit, size_t i) {
    return scale_k(unit, i, code(unit + 16, 4, 32, i));
}

// scales 16, high bits 32, low bits 128
static weight q5_k(const uint8_t *unit, size_t i) {
    return scale_k(unit, i, code(unit + 16, 1, 32, i) << 4 | code(unit + 48, 4, 32, i));
}

// low bits 128, high bits 64, multiples 16, scale 2
static weight q6_k(const uint8_t *unit, size_t i) {
    const int value = code(unit + 128, 2, 32, i) << 4 | code(unit, 4, 64, i);
    return (weight){value - 32, half(unit + 208) * (float)signed_byte(unit[192 + i / 16])};
}

// scale 4, codes 256, sums 32
static weight q8_k(const uint8_t *unit, size_t i) {
    float scale = 0;
    memcpy(&scale, unit, sizeof scale);
    return (weight){signed_byte(unit[4 + i]), scale};
}

const int8_t tap_gguf_levels[16] = {-127, -104, -83, -65, -49, -35, -22, -10,
                                    1,    13,   25,  38,  53,  69,  89,  113};

// scale 2, codes 16
static weight iq4_nl(const uint8_t *unit, size_t i) {
    return (weight){tap_gguf_levels[code(unit + 2, 4, 16, i)], half(unit)};
}

// scale 2, the multiples' high bits 2 and low bits 4, codes 128
static weight iq4_xs(const uint8_t *unit, size_t i) {
    const int multiple = code(unit + 2, 2, 1, i / 32) << 4 | code(unit + 4, 4, 1, i / 32);
    return (weight){tap_gguf_levels[code(unit + 8, 4, 16, i)], half(unit) * (float)(multiple - 32)};
}

// A byte is a fraction of 256, whose digits in base 3 are codes. They lie in stripes as bits do.
static int trit(const uint8_t *bytes, size_t width, size_t i) {
    static const int powers[] = {1, 3, 9, 27, 81};
    return bytes[i % width] * powers[i / width] % 256 * 3 / 256;
}

// stripes of 32, 16 and 4, scale 2
static weight tq1_0(const uint8_t *unit, size_t i) {
    int value = 0;
    if (i < 160) {
        value = trit(unit, 32, i);
    } else if (i < 240) {
        value = trit(unit + 32, 16, i - 160);
    } else {
        value = trit(unit + 48, 4, i - 240);
    }
    return (weight){value - 1, half(unit + 52)};
}

// codes 64, scale 2
static weight tq2_0(const uint8_t *unit, size_t i) {
    return (weight){code(unit, 2, 32, i) - 1, half(unit + 64)};
}

// Twice the value of each 4-bit float, so the formats below halve their scales.
static const int fp4_levels[16] = {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};

// exponent 1, codes 16
static weight mxfp4(const uint8_t *unit, size_t i) {
    return (weight){fp4_levels[code(unit + 1, 4, 16, i)], ldexpf(0.5F, unit[0] - 127)};
}

// scales 4, codes 32. A scale has 4 bits of exponent and 3 of fraction; its NaN counts as zero.
static weight nvfp4(const uint8_t *unit, size_t i) {
    const uint8_t byte = unit[i / 16];
    const int exponent = byte >> 3 & 15;
    const int significand = (exponent ? 8 : 0) | (byte & 7);
    const float scale =
        byte == 127 ? 0 : ldexpf((float)significand, (exponent ? exponent : 1) - 11);
    return (weight){fp4_levels[code(unit + 4, 4, 8, i)], scale};
}

static const tap_gguf_format formats[] = {
    {"gguf:q1_0", 128, 18, 128, 2, 2, false, q1_0},
    {"gguf:q2_0", 64, 18, 64, 2, 1, false, q2_0},
    {"gguf:q4_0", 32, 18, 32, 4, 8, false, q4_0},
    {"gguf:q4_1", 32, 20, 32, 4, 0, true, q4_1},
    {"gguf:q5_0", 32, 22, 32, 5, 16, false, q5_0},
    {"gguf:q5_1", 32, 24, 32, 5, 0, true, q5_1},
    {"gguf:q8_0", 32, 34, 32, 8, 128, false, q8_0},
    {"gguf:q8_1", 32, 36, 32, 8, 128, false, q8_1},
    {"gguf:q2_k", 256, 84, 16, 2, 0, true, q2_k},
    {"gguf:q3_k", 256, 110, 16, 3, 4, false, q3_k},
    {"gguf:q4_k", 256, 144, 32, 4, 0, true, q4_k},
    {"gguf:q5_k", 256, 176, 32, 5, 0, true, q5_k},
    {"gguf:q6_k", 256, 210, 16, 6, 32, false, q6_k},
    {"gguf:q8_k", 256, 292, 256, 8, 128, false, q8_k},
    {"gguf:iq4_nl", 32, 18, 32, 8, 128, false, iq4_nl},
    {"gguf:iq4_xs", 256, 136, 32, 8, 128, false, iq4_xs},
    {"gguf:tq1_0", 256, 54, 256, 2, 1, false, tq1_0},
    {"gguf:tq2_0", 256, 66, 256, 2, 1, false, tq2_0},
    {"gguf:mxfp4", 32, 17, 32, 5, 16, false, mxfp4},
    {"gguf:nvfp4", 64, 36, 16, 5, 16, false, nvfp4},
};

const tap_gguf_format *tap_gguf_find(const char *name) {
    for (size_t i = 0; i < TAP_COUNT_OF(formats); i++) {
        if (strcmp(formats[i].name, name) == 0) {
            return &formats[i];
        }
    }
    return NULL;
}

size_t tap_gguf_unit_weights(const tap_gguf_format *format) {
    return format->unit_weights;
}

size_t tap_gguf_unit_bytes(const tap_gguf_format *format) {
    return format->unit_bytes;
}

static weight weight_at(const tap_block_matrix *m, size_t row, size_t index) {
    const tap_gguf_format *format = &formats[m->layout[0]];
    const size_t unit = (row * m->depth + index) / format->unit_weights;
    return format->read((const uint8_t *)m->data->data + unit * format->unit_bytes,
                        index % format->unit_weights);
}

static tap_block_params read_params(const tap_block_matrix *m, size_t row, size_t block) {
    const weight first = weight_at(m, row, block * m->block_size);
    return (tap_block_params){first.scale, (float)formats[m->layout[0]].zero_point, first.minimum};
}

static void unpack(const tap_block_matrix *m, size_t row, size_t first, size_t count,
                   const tap_block_params *params, uint8_t *codes) {
    for (size_t i = 0; i < count; i++) {
        codes[i] = (uint8_t)(weight_at(m, row, first + i).code + (int)params->zero_point);
    }
}

tap_block_matrix tap_gguf_matrix(const tap_gguf_format *format, const tap_tensor *bytes,
                                 size_t rows, size_t depth) {
    static const tap_block_format reader = {read_params, unpack};
    const bool is_symmetric = !format->has_minimum && format->zero_point == 1 << (format->bits - 1);
    return (tap_block_matrix){
        &reader,      rows,         depth, format->block_size,
        format->bits, is_symmetric, bytes, .layout = {(size_t)(format - formats)}};
}
