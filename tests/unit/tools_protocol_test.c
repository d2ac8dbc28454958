// What crosses between the debugger and its worker.

#include <errno.h>
#include <unistd.h>

#include "base/temporary.h"
#include "debug/target/protocol.h"
#include "support.h"

static void write_build(int file) {
    float columns[] = {1, 3, 2, 4};
    const tap_tensor values = {.dtype = TAP_FLOAT32,
                               .shape = {2, {2, 2}},
                               .storage = {TAP_FLOAT32, .strides = (const int64_t[]){1, 2}},
                               .data = columns};
    const tap_override overrides[] = {{TAP_WIDEN, "w", .values = &values},
                                      {TAP_RESCALE, "Mul_y", "x", 0.25}};
    tap_build build = {.options = {.backend = "qnn",
                                   .soc = "",
                                   .htp_performance_mode = "burst",
                                   .vtcm_mb = 4,
                                   .overrides = overrides,
                                   .override_count = 2},
                       .taps = {true, (const char *[]){"hidden"}, 1}};
    const char *path = "a model.onnx";
    tap_parcel parcel = tap_parcel_writer(file);
    tap_carry_build(&parcel, &path, &build);
    assert_int_equal(tap_parcel_close(&parcel), 0);
}

static int read_build(int file, tap_arena *arena, const char **path, tap_build *build) {
    tap_parcel parcel = tap_parcel_reader(file, arena);
    tap_carry_build(&parcel, path, build);
    return tap_parcel_close(&parcel);
}

static void a_build_arrives_whole(void **state) {
    (void)state;
    int file = 0;
    assert_null(tap_open_temporary(&file));
    write_build(file);
    tap_arena arena = {0};
    tap_build build = {0};
    const char *path = NULL;
    assert_int_equal(read_build(file, &arena, &path, &build), 0);
    const tap_options *options = &build.options;
    assert_string_equal(path, "a model.onnx");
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
    assert_true(build.taps.all_but);
    assert_string_equal(build.taps.names[0], "hidden");
    tap_arena_release(&arena);
    close(file);
}

static void a_parcel_cut_anywhere_is_an_error(void **state) {
    (void)state;
    int file = 0;
    assert_null(tap_open_temporary(&file));
    write_build(file);
    for (off_t size = lseek(file, 0, SEEK_END); size-- > 0;) {
        tap_arena arena = {0};
        const char *path = NULL;
        assert_int_equal(ftruncate(file, size), 0);
        assert_int_equal(read_build(file, &arena, &path, &(tap_build){0}), EBADMSG);
        tap_arena_release(&arena);
    }
    close(file);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_build_arrives_whole),
        cmocka_unit_test(a_parcel_cut_anywhere_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
