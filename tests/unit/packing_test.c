// The packers at every NR that a kernel may have, read back as kernels/gemm.h describes panels.

#include <string.h>

#include "backends/cpu/gemm/rhs.h"
#include "ops/quantized/weights.h"
#include "quant/tiled.h"
#include "support.h"

enum { COLUMNS = 83, DEPTH = 96 };

static double block_weight(const tap_panels *panels, const char *panel, size_t column, size_t k) {
    const size_t nr = panels->layout.nr;
    const size_t bits = panels->layout.format == TAP_PANELS_BLOCKS4 ? 4 : 8;
    const char *block = panel + k / TAP_BLOCK_DEPTH * tap_block_bytes(nr, bits, false);
    const char *codes = block + tap_block_header_bytes(nr, false);
    float scale = 0;
    memcpy(&scale, block + column * sizeof scale, sizeof scale);
    k %= TAP_BLOCK_DEPTH;
    if (bits == 8) {
        return (double)scale * (int8_t)codes[(k / 4 * nr + column) * 4 + k % 4];
    }
    const uint8_t byte = (uint8_t)codes[(k / 8 * nr + column) * 4 + k % 4];
    return (double)scale * ((k % 8 < 4 ? byte & 15 : byte >> 4) - 8);
}

static double packed_weight(const tap_panels *panels, const char *packed, size_t column, size_t k) {
    const size_t nr = panels->layout.nr;
    const char *panel = packed + column / nr * panels->bytes;
    if (panels->layout.kr) {
        return block_weight(panels, panel, column % nr, k);
    }
    const tap_dtype dtype = panels->layout.format == TAP_PANELS_F16 ? TAP_FLOAT16 : TAP_FLOAT32;
    double weight = 0;
    tap_load_doubles((tap_run){dtype, (void *)panel, (int64_t)(k * nr + column % nr), 1}, 1,
                     &weight);
    return weight;
}

// `expected` has a row for each column.
static void check_packing(const tap_op *op, const void *params, const tap_tensor *weights,
                          tap_dtype rounding, const double *expected) {
    const tap_weight_scheme scheme = {.has_signed_scales = true};
    const tap_backend_type type = {.weight_scheme = &scheme};
    tap_environment environment = {0};
    tap_cpu cpu = {{&type, &environment, .weights = rounding}, tap_kernels_for(0)};
    tap_value value = {*weights, "w", .kind = TAP_VALUE_WEIGHT};
    tap_value rows = {tap_tensor_plain(TAP_FLOAT32, &(tap_shape){2, {9, DEPTH}})};
    tap_value *inputs[] = {&rows, &value};
    const tap_node node = {op, params, .inputs = inputs, .input_count = 2};
    const tap_rhs right = {1, DEPTH, COLUMNS, 0, COLUMNS, 1, TAP_ONE_TAP};
    assert_ok(tap_threads_create(2, &environment.threads));
    assert_ok(tap_weight_store_create(&environment.weights));
    for (size_t nr = 4; nr <= TAP_GEMM_MAX_NR; nr *= 2) {
        cpu.kernels.floats.panel.nr = cpu.kernels.blocks4.panel.nr = cpu.kernels.blocks8.panel.nr =
            nr;
        const tap_method method = tap_method_for(&cpu, &node);
        const tap_panels panels = tap_panels_for(&cpu, &right, 1, method.panel, false);
        const void *packed = NULL;
        assert_int_equal(panels.layout.nr, nr);
        assert_ok(tap_pack_rhs(&cpu, &node, &method, &panels, NULL, &packed));
        for (size_t i = 0; i < (size_t)COLUMNS * DEPTH; i++) {
            assert_true(packed_weight(&panels, packed, i / DEPTH, i % DEPTH) == expected[i]);
        }
    }
    tap_threads_free(environment.threads);
    tap_weight_store_free(environment.weights);
}

static void plain_and_rounded_weights(void **state) {
    (void)state;
    static double expected[COLUMNS * DEPTH];
    tap_tensor *weights = make_tensor(TAP_FLOAT32, (tap_shape){2, {DEPTH, COLUMNS}}, NULL);
    for (size_t i = 0; i < (size_t)COLUMNS * DEPTH; i++) {
        expected[i] = tap_real_at(weights, i % DEPTH * COLUMNS + i / DEPTH);
    }
    check_packing(&tap_op_matmul, tap_op_matmul.defaults, weights, TAP_DTYPE_NONE, expected);
    const tap_dtype types[] = {TAP_INT4, TAP_INT8};
    for (size_t t = 0; t < TAP_COUNT_OF(types); t++) {
        const tap_block_matrix blocks =
            tap_rounded_matrix(weights, &(tap_weight_view){1, COLUMNS, 1, DEPTH, 1, COLUMNS},
                               &(tap_weight_scheme){true}, types[t]);
        for (size_t row = 0; row < COLUMNS; row++) {
            tap_dequantize_row(&blocks, row, expected + row * DEPTH);
        }
        check_packing(&tap_op_matmul, tap_op_matmul.defaults, weights, types[t], expected);
    }
    tap_tensor_free(weights);
}

static void tiled_weights(void **state) {
    (void)state;
    static double expected[COLUMNS * DEPTH];
    static uint8_t bytes[sizeof(float) * COLUMNS * DEPTH];
    // With its top two bits clear, no byte makes a float that is not finite.
    for (size_t i = 0; i < sizeof bytes; i++) {
        bytes[i] = (uint8_t)((random_float() + 1) * 32);
    }
    for (tap_matrix_format format = TAP_MATRIX_F32; format <= TAP_MATRIX_Q4_0; format++) {
        tap_tensor *tiled = NULL;
        tap_block_matrix blocks;
        assert_ok(tap_tensor_create_tiled(&(tap_matrix){format, COLUMNS, DEPTH, bytes}, &tiled));
        for (size_t row = 0; row < COLUMNS; row++) {
            if (tap_tiled_blocks(tiled, COLUMNS, &blocks)) {
                tap_dequantize_row(&blocks, row, expected + row * DEPTH);
            } else {
                tap_load_doubles(tap_tiled_row(tiled, row), DEPTH, expected + row * DEPTH);
            }
        }
        check_packing(&tap_op_tiled_matmul, &(int64_t){COLUMNS}, tiled, TAP_DTYPE_NONE, expected);
        tap_tensor_free(tiled);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(plain_and_rounded_weights),
        cmocka_unit_test(tiled_weights),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
