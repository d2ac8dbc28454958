// Dumping a compiled file through the public headers. It needs Qualcomm's real library.

#include <unistd.h>

#include "support.h"
#include "tensortap/tools.h"

#define COMPILED MODELS "/tools_dump_test.onnx"
#define FOLDER MODELS "/tools_dump_test"

// Returns the number of tensors written.
static size_t dump_run(const tap_model *model, const tap_tensor *x, const char *filter) {
    tap_dump *dump = NULL;
    tap_session *session = NULL;
    assert_ok(tap_dump_create(FOLDER, &dump));
    tap_dump_set_filter(dump, filter);
    const tap_options options = {sizeof options, .observer = tap_dump_observer(dump)};
    assert_ok(tap_session_create(model, &options, &session));
    assert_ok(tap_session_run(session, &(tap_feed){"x", x}, 1));
    assert_ok(tap_dump_end_run(dump));
    assert_ok(tap_dump_commit(dump, COMPILED, tap_session_describe(session)));
    const size_t count = tap_dump_tensor_count(dump);
    tap_session_free(session);
    tap_dump_free(dump);
    return count;
}

static void a_manifest_exists_only_once_a_tensor_is_written(void **state) {
    (void)state;
    tap_model *source = load_model("dense");
    tap_shape shape;
    assert_ok(tap_parse_shapes(source, "x=2x8", &shape));
    const tap_compile_options how = {sizeof how, &shape, 1, .dump_filter = "*"};
    assert_ok(tap_model_compile(source, NULL, &how, COMPILED));
    tap_model *model = load_model("tools_dump_test");
    tap_tensor *x = make_tensor(TAP_FLOAT32, shape, NULL);

    assert_int_equal(dump_run(model, x, NULL), 3);
    assert_int_equal(dump_run(model, x, "p"), 1);
    assert_int_equal(access(FOLDER "/execution_000000_tensor_0000_p.raw", F_OK), 0);
    assert_int_equal(access(FOLDER "/manifest_000000.tsv", F_OK), 0);
    assert_int_equal(dump_run(model, x, "nothing"), 0);
    assert_int_not_equal(access(FOLDER "/manifest_000000.tsv", F_OK), 0);

    tap_tensor_free(x);
    tap_model_free(model);
    tap_model_free(source);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_manifest_exists_only_once_a_tensor_is_written),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
