// Models made without a file, tiled weights, and threads that sessions share.

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/half.h"
#include "support.h"

enum { ROWS = 19, COLUMNS = 64, BLOCK = 32 };

#define NAMES(...)                                                                                 \
    { (const char *const[]){__VA_ARGS__}, TAP_COUNT_OF(((const char *const[]){__VA_ARGS__})) }

// y = LeakyRelu(x * w + b), with `w` borrowed, and the nodes out of order.
static tap_builder *build_affine(const tap_tensor *w) {
    tap_builder *builder = NULL;
    tap_tensor *b = make_scalar(TAP_FLOAT32, -3);
    const tap_attribute alpha = {"alpha", TAP_ATTRIBUTE_FLOAT, {.real = 0.5F}};
    const tap_node_recipe nodes[] = {
        {"LeakyRelu", NAMES("sum"), NAMES("y"), &alpha, 1, .name = "last"},
        {"Mul", NAMES("x", "w"), NAMES("product")},
        {"Add", NAMES("product", "b"), NAMES("sum")},
    };
    assert_ok(tap_builder_create(24, &builder));
    assert_ok(tap_builder_add_input(builder, &(tap_port){"x", TAP_FLOAT32, {2, {-1, 2}}, {"n"}}));
    assert_ok(tap_builder_add_output(builder, &(tap_port){"y"}));
    assert_ok(tap_builder_add_constant(builder, "w", w));
    assert_ok(tap_builder_copy_constant(builder, "b", b));
    tap_tensor_free(b);
    for (size_t i = 0; i < TAP_COUNT_OF(nodes); i++) {
        assert_ok(tap_builder_add_node(builder, &nodes[i]));
    }
    return builder;
}

static tap_tensor *affine_weights(void) {
    return make_tensor(TAP_FLOAT32, (tap_shape){1, {2}}, (double[]){2, 10});
}

static void check_affine(const tap_model *model, tap_threads *threads) {
    tap_session *session = NULL;
    tap_tensor *x = make_tensor(TAP_FLOAT32, (tap_shape){2, {2, 2}}, (double[]){1, 2, 3, -1});
    const tap_options options = {sizeof options, .shared_threads = threads};
    assert_ok(tap_session_create(model, &options, &session));
    assert_ok(tap_session_run(session, &(tap_feed){"x", x}, 1));
    const float expected[] = {-0.5F, 17, 3, -6.5F};
    assert_memory_equal(tap_tensor_data(tap_session_output(session, 0)), expected, sizeof expected);
    tap_tensor_free(x);
    tap_session_free(session);
}

static void a_built_model_outlives_its_builder(void **state) {
    (void)state;
    tap_tensor *w = affine_weights();
    tap_builder *builder = build_affine(w);
    tap_model *model = NULL;
    assert_ok(tap_model_build(builder, &model));
    tap_builder_free(builder);
    assert_string_equal(tap_model_input(model, 0)->dim_names[0], "n");
    assert_string_equal(tap_model_node(model, 0)->name, "last");
    check_affine(model, NULL);
    tap_model_free(model);
    tap_tensor_free(w);
}

static void a_saved_model_needs_nothing_that_was_borrowed(void **state) {
    (void)state;
    char folder[] = "/tmp/tensortap_builder_XXXXXX";
    char path[64];
    char data_path[64];
    assert_non_null(mkdtemp(folder));
    snprintf(path, sizeof path, "%s/model.onnx", folder);
    snprintf(data_path, sizeof data_path, "%s/model.onnx.data", folder);
    tap_tensor *w = affine_weights();
    tap_builder *builder = build_affine(w);
    assert_ok(tap_builder_save(builder, path));
    assert_fails(tap_builder_save(builder, folder), TAP_INVALID, folder);
    tap_builder_free(builder);
    tap_tensor_free(w);
    tap_model *model = NULL;
    assert_ok(tap_model_load(path, &model));
    check_affine(model, NULL);
    tap_model_free(model);
    assert_int_equal(unlink(path) | unlink(data_path) | rmdir(folder), 0);
}

static void a_call_that_fails_adds_nothing(void **state) {
    (void)state;
    tap_tensor *w = affine_weights();
    tap_builder *builder = build_affine(w);
    const tap_attribute empty = {"mode", TAP_ATTRIBUTE_STRING};
    assert_fails(tap_builder_add_node(builder, &(tap_node_recipe){"Pad", NAMES("x"), NAMES("y"),
                                                                  &empty, 1, .name = "pad"}),
                 TAP_INVALID, "attribute 1 of node 'pad'");
    assert_fails(tap_builder_add_node(builder, &(tap_node_recipe){"Abs", NAMES(NULL), NAMES("y")}),
                 TAP_INVALID, "a name for each input");
    assert_fails(tap_builder_add_input(builder, &(tap_port){"z", TAP_FLOAT32, {9}}), TAP_INVALID,
                 "'z' has rank 9");
    assert_fails(tap_builder_add_constant(builder, "", w), TAP_INVALID, "needs a name");
    tap_model *model = NULL;
    assert_ok(tap_model_build(builder, &model));
    check_affine(model, NULL);
    tap_model_free(model);
    tap_builder_free(builder);
    tap_tensor_free(w);
}

static void a_wrong_graph_is_refused_by_name(void **state) {
    (void)state;
    const struct {
        tap_node_recipe node;
        tap_code code;
        const char *words;
    } faults[] = {
        {{"Abs", NAMES("nowhere"), NAMES("z")}, TAP_INVALID, "'nowhere'"},
        {{"Abs", NAMES("x"), NAMES("sum")}, TAP_INVALID, "'sum'"},
        {{"Frobnicate", NAMES("x"), NAMES("z")}, TAP_UNSUPPORTED, "Frobnicate"},
    };
    tap_tensor *w = affine_weights();
    for (size_t i = 0; i < TAP_COUNT_OF(faults); i++) {
        tap_builder *builder = build_affine(w);
        assert_ok(tap_builder_add_node(builder, &faults[i].node));
        assert_fails(tap_model_build(builder, &(tap_model *){NULL}), faults[i].code,
                     faults[i].words);
        tap_builder_free(builder);
    }
    tap_tensor_free(w);
}

static void sessions_take_turns_on_shared_threads(void **state) {
    (void)state;
    tap_tensor *w = affine_weights();
    tap_builder *builder = build_affine(w);
    tap_model *model = NULL;
    tap_threads *threads = NULL;
    assert_ok(tap_model_build(builder, &model));
    assert_ok(tap_threads_create(2, &threads));
    check_affine(model, threads);
    check_affine(model, threads);
    tap_threads_free(threads);
    tap_model_free(model);
    tap_builder_free(builder);
    tap_tensor_free(w);
}

// Fills `bytes` as GGUF would, and `reals` with what they stand for. Returns the size of a row.
static size_t make_row(tap_matrix_format format, uint8_t *bytes, float *reals) {
    uint8_t *next = bytes;
    for (size_t i = 0; format <= TAP_MATRIX_F16 && i < COLUMNS; i++) {
        const uint16_t half = tap_half_from_real(random_float());
        const bool is_half = format == TAP_MATRIX_F16;
        reals[i] = tap_half_to_float(half);
        next = mempcpy(next, is_half ? (const void *)&half : &reals[i], is_half ? 2 : 4);
    }
    for (size_t first = 0; format > TAP_MATRIX_F16 && first < COLUMNS; first += BLOCK) {
        const uint16_t half = tap_half_from_real(random_float());
        const float scale = tap_half_to_float(half);
        next = mempcpy(next, &half, sizeof half);
        for (size_t i = first; i < first + (format == TAP_MATRIX_Q8_0 ? BLOCK : BLOCK / 2); i++) {
            const uint8_t byte = *next++ = (uint8_t)(128 + 128 * random_float());
            if (format == TAP_MATRIX_Q8_0) {
                reals[i] = scale * (float)(int8_t)byte;
            } else {
                reals[i] = scale * (float)((byte & 15) - 8);
                reals[i + BLOCK / 2] = scale * (float)((byte >> 4) - 8);
            }
        }
    }
    return (size_t)(next - bytes);
}

// A product with the identity shows each weight.
static void check_weights(const tap_tensor *tiles, float reals[ROWS][COLUMNS]) {
    tap_builder *builder = NULL;
    tap_model *model = NULL;
    tap_session *session = NULL;
    tap_tensor *x = NULL;
    const tap_attribute rows = {"N", TAP_ATTRIBUTE_INT, {.integer = ROWS}};
    assert_ok(tap_builder_create(24, &builder));
    assert_ok(tap_builder_add_input(builder, &(tap_port){"x", TAP_FLOAT32, {2, {-1, COLUMNS}}}));
    assert_ok(tap_builder_add_output(builder, &(tap_port){"y"}));
    assert_ok(tap_builder_add_constant(builder, "w", tiles));
    assert_ok(tap_builder_add_node(builder, &(tap_node_recipe){"TiledMatMul", NAMES("x", "w"),
                                                               NAMES("y"), &rows, 1, "tensortap"}));
    assert_ok(tap_model_build(builder, &model));
    assert_ok(tap_session_create(model, NULL, &session));
    assert_ok(tap_tensor_create(TAP_FLOAT32, &(tap_shape){2, {COLUMNS, COLUMNS}}, &x));
    for (size_t i = 0; i < COLUMNS; i++) {
        tap_set_real(x, i * COLUMNS + i, 1);
    }
    assert_ok(tap_session_run(session, &(tap_feed){"x", x}, 1));
    const float *y = tap_tensor_data(tap_session_output(session, 0));
    for (size_t i = 0; i < (size_t)ROWS * COLUMNS; i++) {
        assert_float_equal(y[i], reals[i % ROWS][i / ROWS], 1e-4);
    }
    tap_tensor_free(x);
    tap_session_free(session);
    tap_model_free(model);
    tap_builder_free(builder);
}

static void tiles_keep_every_weight(void **state) {
    (void)state;
    for (tap_matrix_format format = TAP_MATRIX_F32; format <= TAP_MATRIX_Q4_0; format++) {
        float reals[ROWS][COLUMNS];
        uint8_t bytes[sizeof reals];
        uint8_t again[sizeof reals];
        size_t size = 0;
        for (size_t row = 0; row < ROWS; row++) {
            size += make_row(format, bytes + size, reals[row]);
        }
        tap_tensor *tiles = NULL;
        assert_ok(tap_tensor_create_tiled(&(tap_matrix){format, ROWS, COLUMNS, bytes}, &tiles));
        check_weights(tiles, reals);
        assert_ok(tap_tensor_untile(tiles, &(tap_matrix){format, ROWS, COLUMNS, again}));
        assert_memory_equal(bytes, again, size);
        assert_fails(tap_tensor_untile(tiles, &(tap_matrix){format, ROWS, BLOCK, again}),
                     TAP_INVALID, "the format and size");
        tap_tensor_free(tiles);
    }
    assert_fails(tap_tensor_create_tiled(&(tap_matrix){TAP_MATRIX_Q4_0, 1, 33, (char[64]){0}},
                                         &(tap_tensor *){NULL}),
                 TAP_INVALID, "not whole blocks");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_built_model_outlives_its_builder),
        cmocka_unit_test(a_saved_model_needs_nothing_that_was_borrowed),
        cmocka_unit_test(a_call_that_fails_adds_nothing),
        cmocka_unit_test(a_wrong_graph_is_refused_by_name),
        cmocka_unit_test(sessions_take_turns_on_shared_threads),
        cmocka_unit_test(tiles_keep_every_weight),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
