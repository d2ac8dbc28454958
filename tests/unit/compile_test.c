// Compiling with the core library alone. These use Qualcomm's real library, and fail without it.

#include <stdio.h>
#include <string.h>

#include "formats/onnx/compiled/record.h"
#include "support.h"

#define COMPILED MODELS "/compile_test.onnx"

static const tap_shape shapes[] = {{2, {1, 8}}, {2, {2, 8}}};

static void compile_dense(const char *dump_filter) {
    tap_model *model = load_model("dense");
    const tap_compile_options how = {sizeof how, shapes, 2, .dump_filter = dump_filter};
    assert_ok(tap_model_compile(model, NULL, &how, COMPILED));
    tap_model_free(model);
}

// Adds a line with the tensor's name, producer and a hash of its bytes.
static tap_status note_tensor(void *log, const tap_event *event) {
    const uint64_t hash = tap_hash(event->tensor->data, tap_tensor_bytes(event->tensor));
    fprintf(log, "%s %s %s %llx\n", event->name, event->layer.name,
            tap_shape_text(&event->tensor->shape).chars, (unsigned long long)hash);
    return NULL;
}

static void log_runs(tap_model *model, tap_tensor *const inputs[2], char *text, size_t size) {
    FILE *log = fmemopen(text, size, "w");
    const tap_options options = {sizeof options, "qnn", .observer = {log, note_tensor}};
    tap_session *session = NULL;
    assert_ok(tap_session_create(model, &options, &session));
    for (size_t i = 0; i < 3; i++) {
        assert_ok(tap_session_run(session, &(tap_feed){"x", inputs[i % 2]}, 1));
    }
    tap_session_free(session);
    tap_model_free(model);
    fclose(log);
}

static void a_debug_build_taps_what_the_online_build_does(void **state) {
    (void)state;
    compile_dense("*");
    tap_tensor *inputs[] = {make_tensor(TAP_FLOAT32, shapes[0], NULL),
                            make_tensor(TAP_FLOAT32, shapes[1], NULL)};
    char online[1024];
    char ahead[1024];
    log_runs(load_model("dense"), inputs, online, sizeof online);
    log_runs(load_model("compile_test"), inputs, ahead, sizeof ahead);
    assert_non_null(strstr(online, "p MatMul_p 2x8"));
    assert_string_equal(ahead, online);
    tap_tensor_free(inputs[0]);
    tap_tensor_free(inputs[1]);
}

static void another_shape_is_refused_and_the_session_goes_on(void **state) {
    (void)state;
    compile_dense(NULL);
    tap_model *model = load_model("compile_test");
    const tap_compilation *file = tap_model_compilation(model);
    assert_string_equal(file->soc, "SM8650");
    assert_int_equal(file->shape_count, 2);
    assert_null(file->dump_filter);
    tap_session *session = NULL;
    tap_tensor *wrong = make_tensor(TAP_FLOAT32, (tap_shape){2, {3, 8}}, NULL);
    tap_tensor *right = make_tensor(TAP_FLOAT32, shapes[1], NULL);
    assert_ok(tap_session_create(model, NULL, &session));
    assert_fails(tap_session_run(session, &(tap_feed){"x", wrong}, 1), TAP_INVALID, "1x8, 2x8");
    assert_ok(tap_session_run(session, &(tap_feed){"x", right}, 1));
    assert_true(tap_shape_equal(tap_tensor_shape(tap_session_output(session, 0)), &shapes[1]));
    tap_tensor_free(wrong);
    tap_tensor_free(right);
    tap_session_free(session);
    tap_model_free(model);
}

static bool loads(const uint8_t *data, size_t size) {
    remove(COMPILED); // truncating it would wait for the disk
    FILE *file = fopen(COMPILED, "wb");
    assert_int_equal(fwrite(data, 1, size, file), size);
    fclose(file);
    tap_model *model = NULL;
    tap_status status = tap_model_load(COMPILED, &model);
    assert_int_not_equal(tap_status_code(status), TAP_OUT_OF_MEMORY);
    tap_status_free(status);
    tap_model_free(model);
    return model;
}

// With the checksum put right, the reader's own checks are all that is left.
static void no_changed_byte_passes_the_checksum_or_upsets_the_reader(void **state) {
    (void)state;
    compile_dense("*");
    tap_arena arena = {0};
    tap_bytes file;
    assert_ok(tap_map_file(COMPILED, &file));
    const size_t size = file.size;
    const uint8_t *whole = tap_arena_copy(&arena, file.data, size);
    uint8_t *changed = tap_arena_data(&arena, size);
    tap_unmap_file(&file);
    size_t refused = 0;
    // Runs of zeros are inside the binaries, which the reader does not look into.
    for (size_t at = 0; at < size - TAP_CHECKSUM_DIGITS; at += whole[at] ? 7 : 251) {
        memcpy(changed, whole, size);
        changed[at] ^= (uint8_t)(1 << at % 8);
        assert_false(loads(changed, size));
        memcpy(changed + size - TAP_CHECKSUM_DIGITS,
               tap_checksum_text((tap_bytes){changed, size}).chars, TAP_CHECKSUM_DIGITS);
        refused += !loads(changed, size);
    }
    assert_true(refused > 0);
    assert_true(loads(whole, size));
    tap_arena_release(&arena);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_debug_build_taps_what_the_online_build_does),
        cmocka_unit_test(another_shape_is_refused_and_the_session_goes_on),
        cmocka_unit_test(no_changed_byte_passes_the_checksum_or_upsets_the_reader),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
