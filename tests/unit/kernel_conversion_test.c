// The kernels that change how numbers are stored, against plain loops. All of them are exact.

#include <math.h>

#include "base/half.h"
#include "kernel_support.h"

static void f16(void **state) {
    const tap_kernels *k = *state;
    const float special[] = {-INFINITY, INFINITY, NAN, 65520, -0.0F, 2049, 2051, 0x1p-25F};
    for (size_t count = 1; count <= LONGEST; count++) {
        describe_case("%zu elements", count);
        float *x = random_floats(count);
        for (size_t i = 0; i < count; i++) {
            x[i] = ldexpf(x[i], (int)(i * 7 % 48) - 26);
        }
        x[random_int(0, (int32_t)count - 1)] = special[count % TAP_COUNT_OF(special)];
        uint16_t *narrow = output_bytes(count * sizeof *narrow);
        uint16_t *expected = input_bytes(count * sizeof *expected);
        for (size_t i = 0; i < count; i++) {
            expected[i] = tap_half_from_real(isinf(x[i]) ? x[i] : clamp(x[i], -65504, 65504));
        }
        float *y = output_floats(count);
        k->narrow_to_f16(x, narrow, count);
        k->widen_f16(expected, y, count);
        for (size_t i = 0; i < count; i++) {
            assert_int_equal(narrow[i], expected[i]);
            assert_near(y[i], tap_half_to_float(expected[i]), 0, 0);
        }
        release_buffers();
    }
}

// Odd zero points tell rounding before the shift from rounding after it.
static const tap_quant_params grids[] = {
    {TAP_INT8, 0.25F, -3, -128, 127},    {TAP_INT8, 0.013F, 0, -8, 7},
    {TAP_UINT8, 0.25F, 131, 0, 255},     {TAP_UINT8, 0.013F, 0, 0, 255},
    {TAP_INT16, 0.25F, -127, -128, 127}, {TAP_INT16, 0.013F, 5, -32768, 32767},
};

static float code_at(const void *codes, tap_dtype dtype, size_t i) {
    if (dtype == TAP_INT16) {
        return ((const int16_t *)codes)[i];
    }
    return dtype == TAP_INT8 ? (float)((const int8_t *)codes)[i]
                             : (float)((const uint8_t *)codes)[i];
}

static void check_encoding(const tap_kernels *k, const tap_quant_params *quant, size_t count) {
    const float special[] = {NAN, INFINITY, -INFINITY, 3e38F, -3e38F, -0.0F};
    float *x = random_floats(count);
    for (size_t i = 0; i < count; i++) {
        const float steps = x[i] * (quant->high - quant->low);
        x[i] = (random_bool() ? steps : floorf(steps) + 0.5F) * quant->scale;
    }
    x[random_int(0, (int32_t)count - 1)] = special[count % TAP_COUNT_OF(special)];
    void *y = output_bytes(count * (quant->dtype == TAP_INT16 ? 2 : 1));
    k->encode(x, y, count, quant);
    for (size_t i = 0; i < count; i++) {
        const double code = (double)rintf(x[i] / quant->scale) + quant->zero_point;
        const double expected = isnan(code) ? quant->low : clamp(code, quant->low, quant->high);
        assert_near(code_at(y, quant->dtype, i), expected, 0, 0);
    }
    release_buffers();
}

static void check_decoding(const tap_kernels *k, const tap_quant_params *quant, size_t count) {
    uint8_t *x = input_bytes(count);
    for (size_t i = 0; i < count; i++) {
        x[i] = (uint8_t)random_int((int32_t)quant->low, (int32_t)quant->high);
    }
    x[count / 2] = (uint8_t)(int32_t)(count % 2 ? quant->low : quant->high);
    float *y = output_floats(count);
    k->decode(x, y, count, quant);
    for (size_t i = 0; i < count; i++) {
        const double steps = code_at(x, quant->dtype, i) - quant->zero_point;
        assert_near(y[i], steps * quant->scale, 0, 0);
    }
    release_buffers();
}

static void codes(void **state) {
    for (size_t i = 0; i < TAP_COUNT_OF(grids); i++) {
        for (size_t count = 1; count <= LONGEST; count++) {
            describe_case("grid %zu, %zu elements", i, count);
            check_encoding(*state, &grids[i], count);
            if (grids[i].dtype != TAP_INT16) {
                check_decoding(*state, &grids[i], count);
            }
        }
    }
}

// A product with the inverse of the scale must fall on the same side of a tie as the quotient.
static void near_ties(void **state) {
    enum { COUNT = 3 * 254 };
    const tap_kernels *k = *state;
    for (int trial = 0; trial < 400; trial++) {
        const float mantissa = trial % 50 ? 1 + fabsf(random_float()) : nextafterf(2, 0);
        const tap_quant_params quant = {TAP_INT8, ldexpf(mantissa, random_int(-90, 90)), 0, -128,
                                        127};
        describe_case("a scale of %a", quant.scale);
        float x[COUNT];
        for (int i = 0; i < COUNT; i++) {
            const int code = i / 3 - 127;
            const float tie = ((float)code + 0.5F) * quant.scale;
            x[i] = i % 3 ? nextafterf(tie, i % 3 == 1 ? INFINITY : -INFINITY) : tie;
        }
        int8_t y[COUNT];
        float reals[COUNT];
        k->encode(x, y, COUNT, &quant);
        k->unary[TAP_UNARY_FAKE_QUANTIZE](
            x, reals, COUNT, &(tap_unary_params){TAP_UNARY_FAKE_QUANTIZE, -128, 127, quant.scale});
        for (size_t i = 0; i < COUNT; i++) {
            assert_near(y[i], rintf(x[i] / quant.scale), 0, 0);
            assert_near(reals[i], rintf(x[i] / quant.scale) * quant.scale, 0, 0);
        }
    }
}

static void check_block(const tap_block *block, const float *x, size_t count) {
    float largest = 0;
    for (size_t i = 0; i < count; i++) {
        largest = isfinite(x[i]) && !isnan(largest) ? fmaxf(largest, fabsf(x[i])) : NAN;
    }
    const float scale = largest / INT8_MAX;
    assert_near(block->scale, scale, 0, 0);
    double sum = 0;
    for (size_t i = 0; i < TAP_BLOCK_DEPTH; i++) {
        assert_true(block->codes[i] != INT8_MIN);
        if (!isnan(scale)) {
            assert_near(block->codes[i], i < count && scale > 0 ? rintf(x[i] / scale) : 0, 0, 0);
        }
        sum += block->codes[i];
    }
    assert_near(block->sum, sum, 0, 0);
    assert_int_equal(block->nibble_start, TAP_DOT_BASE_BITS - 8 * (int32_t)sum);
    assert_int_equal(block->byte_start, TAP_DOT_BASE_BITS - 128 * (int32_t)sum);
}

static void blocks(void **state) {
    const tap_kernels *k = *state;
    const float special[] = {0, NAN, INFINITY, -INFINITY, -3e38F};
    for (size_t count = 1; count <= 3 * TAP_BLOCK_DEPTH + 1; count++) {
        for (size_t kind = 0; kind < TAP_COUNT_OF(special); kind++) {
            describe_case("%zu elements, with %g", count, special[kind]);
            float *x = random_floats(count);
            x[random_int(0, (int32_t)count - 1)] = special[kind];
            tap_block *y = output_bytes(tap_divide_up(count, TAP_BLOCK_DEPTH) * sizeof *y);
            k->encode_blocks(x, y, count);
            for (size_t i = 0; i < count; i += TAP_BLOCK_DEPTH) {
                check_block(y++, x + i, tap_min_size(count - i, TAP_BLOCK_DEPTH));
            }
            release_buffers();
        }
    }
}

static void transpose(void **state) {
    const tap_kernels *k = *state;
    for (size_t rows = 1; rows <= 34; rows++) {
        for (size_t columns = 1; columns <= 34; columns++) {
            describe_case("%zu rows, %zu columns", rows, columns);
            const float *x = random_floats(rows * (columns + 2) - 2);
            float *y = output_floats(columns * (rows + 1));
            k->transpose(x, columns + 2, y, rows + 1, rows, columns);
            for (size_t i = 0; i < columns * (rows + 1); i++) {
                const size_t row = i % (rows + 1);
                if (row < rows) {
                    assert_near(y[i], x[row * (columns + 2) + i / (rows + 1)], 0, 0);
                } else {
                    assert_untouched(y + i);
                }
            }
            release_buffers();
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(f16),    cmocka_unit_test(codes),     cmocka_unit_test(near_ties),
        cmocka_unit_test(blocks), cmocka_unit_test(transpose),
    };
    return run_on_every_isa(tests, TAP_COUNT_OF(tests));
}
