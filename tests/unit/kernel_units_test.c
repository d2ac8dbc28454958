// Tiles of units and of halves, and blocks of a cache, against the plain reading of GGUF's bytes.

#include <math.h>
#include <string.h>

#include "base/half.h"
#include "kernel_support.h"
#include "quant/gguf.h"
#include "quant/tiled.h"
#include "quant/units.h"

enum { DEPTH = 512, BLOCKS = DEPTH / TAP_BLOCK_DEPTH, COLUMNS = 37, ROWS = 11 };

static const struct {
    tap_matrix_format format;
    const char *name;
    size_t scales[2]; // where its FP16 numbers lie in a unit
} kinds[] = {
    {TAP_MATRIX_Q4_1, "gguf:q4_1", {0, 2}},     {TAP_MATRIX_Q5_0, "gguf:q5_0", {0, 0}},
    {TAP_MATRIX_Q5_1, "gguf:q5_1", {0, 2}},     {TAP_MATRIX_Q4_K, "gguf:q4_k", {0, 2}},
    {TAP_MATRIX_Q5_K, "gguf:q5_k", {0, 2}},     {TAP_MATRIX_Q6_K, "gguf:q6_k", {208, 208}},
    {TAP_MATRIX_IQ4_NL, "gguf:iq4_nl", {0, 0}},
};

// The first column has the highest codes, which would make a narrow sum wrap.
static uint8_t *random_units(size_t kind, size_t size) {
    const tap_unit_format *format = tap_unit_format_of(kinds[kind].format);
    uint8_t *bytes = output_bytes(size);
    for (size_t i = 0; i < size; i++) {
        bytes[i] = (uint8_t)(i < size / COLUMNS ? UINT8_MAX : random_int(0, UINT8_MAX));
    }
    for (size_t i = 0; i < 2 * size / format->gguf_bytes; i++) {
        const uint16_t scale = tap_half_from_real(random_int(-999, 999) * 1e-6);
        memcpy(bytes + i / 2 * format->gguf_bytes + kinds[kind].scales[i % 2], &scale,
               sizeof scale);
    }
    return bytes;
}

static void fill_rows(tap_block *a, double (*x)[DEPTH]) {
    for (size_t i = 0; i < (size_t)ROWS * BLOCKS; i++) {
        a[i] = (tap_block){.scale = (float)random_int(1, 9) / 64};
        for (size_t k = 0; k < TAP_BLOCK_DEPTH; k++) {
            a[i].codes[k] = (int8_t)(i < BLOCKS ? -127 : random_int(-127, 127));
            const float real = a[i].scale * (float)a[i].codes[k];
            x[i / BLOCKS][i % BLOCKS * TAP_BLOCK_DEPTH + k] = real;
            a[i].half_sums[k / (TAP_BLOCK_DEPTH / 2)] += real;
            a[i].sum += real;
        }
    }
}

static void check_product(const tap_kernels *k, const tap_tensor *tiles,
                          const tap_block_matrix *plain) {
    static double x[ROWS][DEPTH];
    const tap_unit_format *format = tap_unit_format_of_tiles(tiles);
    const tap_panel_layout panel = {
        TAP_PANELS_UNITS, TAP_UNIT_COLUMNS, .has_minimums = format->has_minimums,
        format->bits,     format->blocks,   format->words,
        format->levels};
    tap_block a[ROWS * BLOCKS];
    float *y = output_floats((size_t)ROWS * COLUMNS);
    const float *residual = NULL;
    const tap_kernel_epilogue finish = random_finish(COLUMNS, y, (size_t)ROWS * COLUMNS, &residual);
    fill_rows(a, x);
    k->units.run(&(tap_gemm_job){ROWS, COLUMNS, 1, DEPTH, .a = a, BLOCKS * sizeof *a, tiles->data,
                                 tap_tensor_bytes(tiles) / (size_t)tiles->shape.dims[0], y, COLUMNS,
                                 finish, .panel = &panel});
    tap_block_matrix tiled;
    assert_true(tap_tiled_blocks(tiles, COLUMNS, &tiled));
    for (size_t column = 0; column < COLUMNS; column++) {
        double weights[2][DEPTH];
        tap_dequantize_row(plain, column, weights[0]);
        tap_dequantize_row(&tiled, column, weights[1]);
        for (size_t row = 0; row < ROWS; row++) {
            double sum = 0;
            double size = 0;
            for (size_t i = 0; i < DEPTH; i++) {
                assert_true(weights[0][i] == weights[1][i]);
                sum += x[row][i] * weights[0][i];
                size += fabs(x[row][i] * weights[0][i]);
            }
            const size_t at = row * COLUMNS + column;
            assert_near(y[at], finished(sum, &finish, residual, column, at), 1e-6,
                        1e-6 * (size + 1));
        }
    }
}

static void units(void **state) {
    for (size_t kind = 0; kind < TAP_COUNT_OF(kinds); kind++) {
        describe_case("%s", kinds[kind].name);
        const tap_gguf_format *format = tap_gguf_find(kinds[kind].name);
        const size_t size =
            (size_t)COLUMNS * DEPTH / tap_gguf_unit_weights(format) * tap_gguf_unit_bytes(format);
        const tap_tensor bytes = {.data = random_units(kind, size)};
        const tap_block_matrix plain = tap_gguf_matrix(format, &bytes, COLUMNS, DEPTH);
        tap_tensor *tiles = NULL;
        assert_ok(tap_tensor_create_tiled(
            &(tap_matrix){kinds[kind].format, COLUMNS, DEPTH, bytes.data}, &tiles));
        check_product(*state, tiles, &plain);
        const tap_matrix again = {kinds[kind].format, COLUMNS, DEPTH, output_bytes(size)};
        assert_ok(tap_tensor_untile(tiles, &again));
        assert_memory_equal(bytes.data, again.data, size);
        tap_tensor_free(tiles);
        release_buffers();
    }
}

static void check_halves(const tap_kernels *k, bool is_bf16) {
    enum { STEPS = 45, COUNT = COLUMNS * STEPS };
    uint16_t halves[COUNT];
    float *weights = output_floats(COUNT);
    const float *reals = random_floats(COUNT);
    for (size_t i = 0; i < COUNT; i++) {
        halves[i] = (is_bf16 ? tap_bfloat_from_real : tap_half_from_real)(reals[i]);
    }
    (is_bf16 ? k->widen_bf16 : k->widen_f16)(halves, weights, COUNT);
    tap_tensor *tiles = NULL;
    assert_ok(tap_tensor_create_tiled(
        &(tap_matrix){is_bf16 ? TAP_MATRIX_BF16 : TAP_MATRIX_F16, COLUMNS, STEPS, halves}, &tiles));
    const float *a = random_floats((size_t)ROWS * STEPS);
    float *y = output_floats((size_t)ROWS * COLUMNS);
    const float *residual = NULL;
    const tap_kernel_epilogue finish = random_finish(COLUMNS, y, (size_t)ROWS * COLUMNS, &residual);
    k->halves.run(
        &(tap_gemm_job){ROWS, COLUMNS, 1, STEPS, .a = a, STEPS * sizeof *a, tiles->data,
                        tap_tensor_bytes(tiles) / (size_t)tiles->shape.dims[0], y, COLUMNS, finish,
                        .panel = &(tap_panel_layout){is_bf16 ? TAP_PANELS_BF16 : TAP_PANELS_F16}});
    for (size_t at = 0; at < (size_t)ROWS * COLUMNS; at++) {
        double sum = 0;
        for (size_t i = at % COLUMNS * STEPS, step = 0; step < STEPS; i++, step++) {
            assert_true(weights[i] ==
                        (is_bf16 ? tap_bfloat_to_float : tap_half_to_float)(halves[i]));
            sum += (double)a[at / COLUMNS * STEPS + step] * weights[i];
        }
        assert_near(y[at], finished(sum, &finish, residual, at % COLUMNS, at), 1e-5, 1e-4);
    }
    tap_tensor_free(tiles);
    release_buffers();
}

static void halves(void **state) {
    check_halves(*state, false);
    check_halves(*state, true);
}

static void blocks_of_a_cache(void **state) {
    for (size_t bits = 4; bits <= 8; bits += 4) {
        const tap_gguf_format *format = tap_gguf_find(bits == 4 ? "gguf:q4_0" : "gguf:q8_0");
        const size_t size = tap_gguf_unit_bytes(format);
        uint8_t *bytes = input_bytes(BLOCKS * size);
        for (size_t i = 0; i < BLOCKS * size; i++) {
            // Without this bit, a scale is finite.
            bytes[i] = (uint8_t)(random_int(0, UINT8_MAX) & (i % size == 1 ? ~0x40 : ~0));
        }
        float *y = output_floats(DEPTH);
        ((const tap_kernels *)*state)->widen_blocks(bytes, bits, y, BLOCKS);
        const tap_tensor stored = {.data = bytes};
        const tap_block_matrix plain = tap_gguf_matrix(format, &stored, 1, DEPTH);
        double wanted[DEPTH];
        tap_dequantize_row(&plain, 0, wanted);
        for (size_t i = 0; i < DEPTH; i++) {
            assert_near(y[i], wanted[i], 0, 0);
        }
        release_buffers();
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(units), cmocka_unit_test(halves),
                                       cmocka_unit_test(blocks_of_a_cache)};
    return run_on_every_isa(tests, TAP_COUNT_OF(tests));
}
