// What crosses between a session and its worker.

#include "remote/protocol.h"
#include "support.h"

static tap_bytes write_build(tap_arena *arena) {
    float columns[] = {1, 3, 2, 4};
    const tap_tensor values = {.dtype = TAP_FLOAT32,
                               .shape = {2, {2, 2}},
                               .storage = {TAP_FLOAT32, .strides = (const int64_t[]){1, 2}},
                               .data = columns};
    const tap_override overrides[] = {{TAP_WIDEN, "w", .values = &values},
                                      {TAP_RESCALE, "Mul_y", "x", 0.25}};
    const tap_open_message build = {.files = {&(tap_sent_file){"model", .bytes.size = 5}, 1},
                                    .options = {.backend = "qnn",
                                                .soc = "",
                                                .htp_performance_mode = "burst",
                                                .vtcm_mb = 4,
                                                .overrides = overrides,
                                                .override_count = 2},
                                    .choices = &(tap_choice){"hidden", true},
                                    .choice_count = 1};
    const tap_message message = tap_serialize(tap_open_schema, &build, arena);
    tap_bytes bytes;
    assert_null(tap_message_flatten(&message, &bytes));
    return bytes;
}

static void a_build_arrives_whole(void **state) {
    (void)state;
    tap_arena arena = {0};
    tap_open_message build = {0};
    assert_null(tap_deserialize(tap_open_schema, write_build(&arena), &arena, &build));
    const tap_options *options = &build.options;
    assert_int_equal(build.files.at[0].bytes.size, 5);
    assert_string_equal(build.files.at[0].name, "model");
    assert_string_equal(options->backend, "qnn");
    assert_string_equal(options->soc, "");
    assert_null(options->isa);
    assert_string_equal(options->htp_performance_mode, "burst");
    assert_int_equal(options->vtcm_mb, 4);
    assert_int_equal(options->override_count, 2);
    const float rows[] = {1, 2, 3, 4};
    assert_memory_equal(options->overrides[0].values->data, rows, sizeof rows);
    assert_null(options->overrides[0].tensor);
    assert_string_equal(options->overrides[1].tensor, "x");
    assert_true(options->overrides[1].factor == 0.25);
    assert_null(options->overrides[1].values);
    assert_true(build.choices[0].is_wanted);
    assert_string_equal(build.choices[0].name, "hidden");
    tap_arena_release(&arena);
}

// The sanitizers judge these reads.
static void a_damaged_message_is_read_safely(void **state) {
    (void)state;
    tap_arena arena = {0};
    const tap_bytes whole = write_build(&arena);
    size_t refused = 0;
    for (size_t at = 0; at < whole.size; at++) {
        uint8_t *copy = tap_arena_copy(&arena, whole.data, whole.size);
        copy[at] ^= 0xFF;
        tap_status status = tap_deserialize(tap_open_schema, (tap_bytes){copy, whole.size}, &arena,
                                            &(tap_open_message){0});
        refused += status != NULL;
        tap_status_free(status);
    }
    assert_in_range(refused, whole.size / 4, whole.size);
    tap_arena_release(&arena);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_build_arrives_whole),
        cmocka_unit_test(a_damaged_message_is_read_safely),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
