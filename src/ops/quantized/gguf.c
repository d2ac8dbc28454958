// Each format's comment lists the fields of its block, with their sizes in bytes.

#include "ops/quantized/gguf.h"

#include "base/half.h"
#include "base/numbers.h"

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
static float q1_0(const uint8_t *block, size_t i) {
    return code(block + 2, 1, 1, i) ? half(block) : -half(block);
}

// scale 2, codes 16
static float q2_0(const uint8_t *block, size_t i) {
    return half(block) * (float)(code(block + 2, 2, 1, i) - 1);
}

// scale 2, codes 16
static float q4_0(const uint8_t *block, size_t i) {
    return half(block) * (float)(code(block + 2, 4, 16, i) - 8);
}

// scale 2, offset 2, codes 16
static float q4_1(const uint8_t *block, size_t i) {
    return half(block) * (float)code(block + 4, 4, 16, i) + half(block + 2);
}

// high bits 4, low bits 16
static int five_bits(const uint8_t *bytes, size_t i) {
    return code(bytes, 1, 1, i) << 4 | code(bytes + 4, 4, 16, i);
}

// scale 2, codes 20
static float q5_0(const uint8_t *block, size_t i) {
    return half(block) * (float)(five_bits(block + 2, i) - 16);
}

// scale 2, offset 2, codes 20
static float q5_1(const uint8_t *block, size_t i) {
    return half(block) * (float)five_bits(block + 4, i) + half(block + 2);
}

// scale 2, codes 32
static float q8_0(const uint8_t *block, size_t i) {
    return half(block) * (float)signed_byte(block[2 + i]);
}

// scale 2, sum 2, codes 32
static float q8_1(const uint8_t *block, size_t i) {
    return half(block) * (float)signed_byte(block[4 + i]);
}

// The K formats give each group of 16 or 32 elements its own multiples of the scale and offset.

// multiples 16, codes 64, scale 2, offset 2
static float q2_k(const uint8_t *block, size_t i) {
    const uint8_t multiples = block[i / 16];
    const float scale = half(block + 80) * (float)(multiples & 15);
    return scale * (float)code(block + 16, 2, 32, i) - half(block + 82) * (float)(multiples >> 4);
}

// high bits 32, low bits 64, the multiples' low bits 8 and high bits 4, scale 2
static float q3_k(const uint8_t *block, size_t i) {
    const int multiple = code(block + 104, 2, 4, i / 16) << 4 | code(block + 96, 4, 8, i / 16);
    const int value = code(block, 1, 32, i) << 2 | code(block + 32, 2, 32, i);
    return half(block + 108) * (float)(multiple - 32) * (float)(value - 4);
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
static float scale_k(const uint8_t *block, size_t i, int value) {
    const float scale = half(block) * six_bits(block + 4, 0, i / 32);
    return scale * (float)value - half(block + 2) * six_bits(block + 4, 1, i / 32);
}

// scales 16, codes 128
static float q4_k(const uint8_t *block, size_t i) {
    return scale_k(block, i, code(block + 16, 4, 32, i));
}

// scales 16, high bits 32, low bits 128
static float q5_k(const uint8_t *block, size_t i) {
    return scale_k(block, i, code(block + 16, 1, 32, i) << 4 | code(block + 48, 4, 32, i));
}

// low bits 128, high bits 64, multiples 16, scale 2
static float q6_k(const uint8_t *block, size_t i) {
    const int value = code(block + 128, 2, 32, i) << 4 | code(block, 4, 64, i);
    return half(block + 208) * (float)signed_byte(block[192 + i / 16]) * (float)(value - 32);
}

// scale 4, codes 256, sums 32
static float q8_k(const uint8_t *block, size_t i) {
    float scale = 0;
    memcpy(&scale, block, sizeof scale);
    return scale * (float)signed_byte(block[4 + i]);
}

static const float iq4_levels[16] = {-127, -104, -83, -65, -49, -35, -22, -10,
                                     1,    13,   25,  38,  53,  69,  89,  113};

// scale 2, codes 16
static float iq4_nl(const uint8_t *block, size_t i) {
    return half(block) * iq4_levels[code(block + 2, 4, 16, i)];
}

// scale 2, the multiples' high bits 2 and low bits 4, codes 128
static float iq4_xs(const uint8_t *block, size_t i) {
    const int multiple = code(block + 2, 2, 1, i / 32) << 4 | code(block + 4, 4, 1, i / 32);
    return half(block) * (float)(multiple - 32) * iq4_levels[code(block + 8, 4, 16, i)];
}

// A byte is a fraction of 256, whose digits in base 3 are codes. They lie in stripes as bits do.
static int trit(const uint8_t *bytes, size_t width, size_t i) {
    static const int powers[] = {1, 3, 9, 27, 81};
    return bytes[i % width] * powers[i / width] % 256 * 3 / 256;
}

// stripes of 32, 16 and 4, scale 2
static float tq1_0(const uint8_t *block, size_t i) {
    int value = 0;
    if (i < 160) {
        value = trit(block, 32, i);
    } else if (i < 240) {
        value = trit(block + 32, 16, i - 160);
    } else {
        value = trit(block + 48, 4, i - 240);
    }
    return half(block + 52) * (float)(value - 1);
}

// codes 64, scale 2
static float tq2_0(const uint8_t *block, size_t i) {
    return half(block + 64) * (float)(code(block, 2, 32, i) - 1);
}

// Twice the value of each 4-bit float, so the formats below halve their scales.
static const float fp4_levels[16] = {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};

// exponent 1, codes 16
static float mxfp4(const uint8_t *block, size_t i) {
    return ldexpf(0.5F, block[0] - 127) * fp4_levels[code(block + 1, 4, 16, i)];
}

// scales 4, codes 32. A scale has 4 bits of exponent and 3 of fraction; its NaN counts as zero.
static float nvfp4(const uint8_t *block, size_t i) {
    const uint8_t byte = block[i / 16];
    const int exponent = byte >> 3 & 15;
    const int significand = (exponent ? 8 : 0) | (byte & 7);
    const float scale =
        byte == 127 ? 0 : ldexpf((float)significand, (exponent ? exponent : 1) - 11);
    return scale * fp4_levels[code(block + 4, 4, 8, i)];
}

static const tap_gguf_format formats[] = {
    {"gguf:q1_0", 128, 18, q1_0},    {"gguf:q2_0", 64, 18, q2_0},
    {"gguf:q4_0", 32, 18, q4_0},     {"gguf:q4_1", 32, 20, q4_1},
    {"gguf:q5_0", 32, 22, q5_0},     {"gguf:q5_1", 32, 24, q5_1},
    {"gguf:q8_0", 32, 34, q8_0},     {"gguf:q8_1", 32, 36, q8_1},
    {"gguf:q2_k", 256, 84, q2_k},    {"gguf:q3_k", 256, 110, q3_k},
    {"gguf:q4_k", 256, 144, q4_k},   {"gguf:q5_k", 256, 176, q5_k},
    {"gguf:q6_k", 256, 210, q6_k},   {"gguf:q8_k", 256, 292, q8_k},
    {"gguf:iq4_nl", 32, 18, iq4_nl}, {"gguf:iq4_xs", 256, 136, iq4_xs},
    {"gguf:tq1_0", 256, 54, tq1_0},  {"gguf:tq2_0", 256, 66, tq2_0},
    {"gguf:mxfp4", 32, 17, mxfp4},   {"gguf:nvfp4", 64, 36, nvfp4},
};

const tap_gguf_format *tap_gguf_find(const char *name) {
    for (size_t i = 0; i < TAP_COUNT_OF(formats); i++) {
        if (strcmp(formats[i].name, name) == 0) {
            return &formats[i];
        }
    }
    return NULL;
}
