// The linker sends the library's calls to the allocator through the wrappers here.

#include <stdatomic.h>

#include "support.h"
#include "tensortap/tools.h"

#define STAGED MODELS "/staged.onnx"
#define FOLDER MODELS "/allocation_test"

static atomic_size_t allocations;
static size_t doomed = SIZE_MAX; // the allocation that fails

// NOLINTBEGIN(bugprone-reserved-identifier,bugprone-macro-parentheses): the linker sets the names.
#define WRAP(name, parameters, arguments)                                                          \
    void *__real_##name parameters;                                                                \
    void *__wrap_##name parameters;                                                                \
    void *__wrap_##name parameters {                                                               \
        return allocations++ == doomed ? NULL : __real_##name arguments;                           \
    }

WRAP(malloc, (size_t size), (size))
WRAP(calloc, (size_t count, size_t size), (count, size))
WRAP(realloc, (void *memory, size_t size), (memory, size))
WRAP(aligned_alloc, (size_t alignment, size_t size), (alignment, size))
// NOLINTEND(bugprone-reserved-identifier,bugprone-macro-parentheses)

static void check_steady(const char *name, const char *backend, const char *input,
                         tap_shape shape) {
    tap_model *model = load_model(name);
    tap_session *session = NULL;
    assert_ok(tap_session_create(model, &(tap_options){sizeof(tap_options), backend, .threads = 2},
                                 &session));
    tap_tensor *tensor = make_tensor(TAP_FLOAT32, shape, NULL);
    const tap_feed feed = {input, tensor};
    allocations = 0;
    assert_ok(tap_session_run(session, &feed, 1));
    assert_true(allocations > 0);
    allocations = 0;
    for (int i = 0; i < 3; i++) {
        assert_ok(tap_session_run(session, &feed, 1));
    }
    assert_int_equal(allocations, 0);
    tap_tensor_free(tensor);
    tap_session_free(session);
    tap_model_free(model);
}

static void a_run_at_known_shapes_allocates_nothing(void **state) {
    (void)state;
    check_steady("cnn", "cpu", "image", (tap_shape){4, {1, 3, 16, 16}});
    check_steady("cnn", "reference", "image", (tap_shape){4, {1, 3, 16, 16}});
    check_steady("staged", "cpu", "x", (tap_shape){2, {500, 8}});
}

typedef tap_status task(const tap_model *model);

static const tap_sample_source random_input = {sizeof random_input, .shapes = "3x8"};

static tap_status run_with(const tap_model *model, const tap_options *options,
                           tap_session **session) {
    tap_samples *samples = NULL;
    const tap_sample *sample = NULL;
    tap_status status = tap_samples_create(model, &random_input, &samples);
    status = status ? status : tap_samples_read(samples, 0, &sample);
    status = status ? status : tap_session_create(model, options, session);
    status = status ? status : tap_session_run(*session, sample->feeds, sample->feed_count);
    tap_samples_free(samples);
    return status;
}

static tap_status run_and_save(const tap_model *model) {
    tap_session *session = NULL;
    tap_folder *folder = NULL;
    tap_status status = run_with(model, NULL, &session);
    status = status ? status : tap_folder_create(FOLDER, &folder);
    status =
        status ? status : tap_folder_write_results(folder, TAP_RESULTS_NPY, model, session, 0, 1);
    status = status ? status : tap_folder_commit(folder);
    tap_folder_free(folder);
    tap_session_free(session);
    return status;
}

static tap_status run_and_dump(const tap_model *model) {
    tap_dump *dump = NULL;
    tap_session *session = NULL;
    TAP_TRY(tap_dump_create(FOLDER, &dump));
    const tap_options options = {sizeof options, .observer = tap_dump_observer(dump)};
    tap_status status = run_with(model, &options, &session);
    status = status ? status : tap_dump_end_run(dump);
    status = status ? status : tap_dump_commit(dump, STAGED, tap_session_describe(session));
    tap_session_free(session);
    tap_dump_free(dump);
    return status;
}

static tap_status compare_and_report(const tap_model *model) {
    tap_report *report = NULL;
    const tap_dump_source source = {sizeof source, FOLDER, .threads = 1};
    TAP_TRY(tap_compare_dumps(model, &source, NULL, &report));
    assert_int_equal(report->verdict, TAP_VERDICT_HEALTHY);
    const tap_report_place place = {sizeof place, FOLDER "_report"};
    tap_status status = tap_report_save(report, &place);
    tap_report_free(report);
    return status;
}

static tap_status debug(const tap_model *model) {
    tap_samples *samples = NULL;
    tap_report *report = NULL;
    TAP_TRY(tap_samples_create(model, &random_input, &samples));
    const tap_options options = {sizeof options, .threads = 1};
    tap_status status = tap_debug(model, &options, samples, NULL, &report);
    assert_true(status || report->verdict == TAP_VERDICT_HEALTHY);
    tap_report_free(report);
    tap_samples_free(samples);
    return status;
}

static tap_status run_on_the_npu(const tap_model *model) {
    tap_session *session = NULL;
    const tap_options options = {sizeof options, "qnn", .hide_qnn_output = true};
    tap_status status = run_with(model, &options, &session);
    tap_session_free(session);
    return status;
}

static tap_status compile_and_load(const tap_model *model) {
    const tap_options options = {sizeof options, .hide_qnn_output = true};
    const tap_compile_options how = {sizeof how, &(tap_shape){2, {3, 8}}, 1};
    tap_model *compiled = NULL;
    TAP_TRY(tap_model_compile(model, &options, &how, FOLDER ".onnx"));
    TAP_TRY(tap_model_load(FOLDER ".onnx", &compiled));
    tap_model_free(compiled);
    return NULL;
}

static tap_status load_and(task *work, const char *path) {
    allocations = 0;
    tap_model *model = NULL;
    TAP_TRY(tap_model_load(path, &model));
    tap_status status = work(model);
    tap_model_free(model);
    return status;
}

// LeakSanitizer supplies the other half of this check.
static void fail_each_allocation(task *work, const char *path) {
    assert_ok(load_and(work, path));
    const size_t count = allocations;
    size_t failures = 0;
    for (doomed = 0; doomed < count; doomed++) {
        tap_status status = load_and(work, path);
        if (status) {
            assert_fails(status, TAP_OUT_OF_MEMORY, "out of memory");
            failures++;
        }
    }
    doomed = SIZE_MAX;
    assert_true(failures > count / 2);
    assert_ok(load_and(work, path));
}

static void each_allocation_may_fail(void **state) {
    (void)state;
    fail_each_allocation(run_and_save, STAGED);
    fail_each_allocation(run_and_dump, STAGED);
    fail_each_allocation(compare_and_report, STAGED);
    fail_each_allocation(debug, MODELS "/dense.onnx");
    fail_each_allocation(run_on_the_npu, MODELS "/dense.onnx");
    fail_each_allocation(compile_and_load, MODELS "/dense.onnx");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_run_at_known_shapes_allocates_nothing),
        cmocka_unit_test(each_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
