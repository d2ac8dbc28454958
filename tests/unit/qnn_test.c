// These use Qualcomm's real library, and fail without it.

#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "backends/qnn/builder/emit.h"
#include "backends/qnn/runtime/open.h"
#include "backends/qnn/runtime/probe.h"
#include "backends/qnn/runtime/quiet.h"
#include "support.h"

static void a_rejected_op_is_reported_with_the_librarys_words(void **state) {
    (void)state;
    tap_qnn_device device = {0};
    tap_arena arena = {0};
    const tap_environment environment = {0};
    tap_qnn_builder b = {NULL, &device, &environment, tap_graph_create(&arena),
                         .node = &(tap_node){.name = "bad"}};
    qnn_handle context = NULL;
    assert_ok(tap_qnn_device_open(&environment.options, NULL, &device));
    assert_ok(tap_qnn_context_create(&device, false, &context));
    assert_ok(tap_qnn_graph_create(&device, context, "test", &b.made.handle));
    tap_value *x = NULL;
    tap_value *y = NULL;
    assert_ok(tap_qnn_temporary(&b, "x", TAP_FLOAT32, &(tap_shape){2, {1, 4}}, &x));
    assert_ok(tap_qnn_temporary(&b, "y", TAP_FLOAT32, &(tap_shape){2, {1, 5}}, &y));
    const tap_qnn_op op = {"Relu", {&x, 1}, {&y, 1}};
    assert_fails(tap_qnn_emit(&b, &op), TAP_BACKEND_FAILED,
                 "as QNN op Relu: QNN's backend_validate_op failed with 3110, op rejected");
    tap_status again = tap_qnn_emit(&b, &op);
    assert_fails(again, TAP_BACKEND_FAILED, "the library logged:\n");
    assert_ok(TAP_QNN_CALL(device.call, context_free, context, NULL));
    tap_qnn_device_close(&device);
    tap_arena_release(&b.scratch);
    tap_arena_release(&b.node_scratch);
    tap_arena_release(&arena);
}

static void an_output_in_npu_form_feeds_another_session(void **state) {
    (void)state;
    tap_model *gather = load_model("gather");
    tap_model *range = load_model("range");
    tap_session *npu = NULL;
    tap_session *cpu = NULL;
    const tap_options options = {sizeof options, "qnn", .no_fallback = true, .keep_storage = true};
    assert_ok(tap_session_create(gather, &options, &npu));
    assert_ok(tap_session_create(range, NULL, &cpu));
    tap_tensor *index = make_tensor(TAP_INT64, (tap_shape){1, {1}}, (double[]){-2});
    tap_tensor *limit = make_scalar(TAP_FLOAT32, 2);

    assert_ok(tap_session_run(npu, &(tap_feed){"index", index}, 1));
    const tap_tensor *kept = tap_session_output(npu, 0);
    assert_int_equal(tap_tensor_dtype(kept), TAP_FLOAT32);
    assert_int_equal(tap_tensor_storage(kept)->dtype, TAP_FLOAT16);
    assert_ok(tap_session_run(cpu, (tap_feed[]){{"limit", limit}, {"data", kept}}, 2));
    assert_int_equal(tap_int_at(tap_session_output(cpu, 1), 0), 40);

    tap_tensor_free(index);
    tap_tensor_free(limit);
    tap_session_free(npu);
    tap_session_free(cpu);
    tap_model_free(gather);
    tap_model_free(range);
}

__attribute__((format(printf, 1, 2))) static void log_line(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    tap_qnn_log(format, 0, 0, arguments);
    va_end(arguments);
}

static void *succeed_after_logging(void *unused) {
    tap_qnn_begin_call();
    log_line("theirs");
    tap_status_free(tap_qnn_end_call("other", 0));
    return unused;
}

static void a_call_on_another_thread_neither_takes_nor_adds_log_lines(void **state) {
    (void)state;
    pthread_t thread;
    tap_qnn_begin_call();
    log_line("ours");
    assert_int_equal(pthread_create(&thread, NULL, succeed_after_logging, NULL), 0);
    pthread_join(thread, NULL);
    tap_status status = tap_qnn_end_call("own", 1000);
    assert_null(strstr(tap_status_message(status), "theirs"));
    assert_fails(status, TAP_BACKEND_FAILED, "logged:\n  ours");
}

// As when two threads run a session each, and the first to start is the first to end.
static void output_comes_back_after_overlapping_calls(void **state) {
    (void)state;
    const tap_options options = {.hide_qnn_output = true};
    const FILE *original = stdout;
    const bool first = tap_qnn_hide_output(&options);
    const bool second = tap_qnn_hide_output(&options);
    tap_qnn_restore_output(first);
    const bool is_back_early = stdout == original;
    tap_qnn_restore_output(second);
    assert_false(is_back_early);
    assert_ptr_equal(stdout, original);
}

static void the_table_of_socs_is_what_the_library_builds(void **state) {
    (void)state;
    uint32_t last = 0;
    for (size_t i = 0; tap_soc_at(i); last = tap_soc_at(i++)->id) {
        const tap_soc *listed = tap_soc_at(i);
        if (listed->id == last) {
            continue;
        }
        tap_qnn_device device = {0};
        tap_soc found = {0};
        assert_ok(tap_qnn_device_open(&(tap_options){.soc = listed->name}, NULL, &device));
        assert_ok(tap_qnn_probe_hardware(&device, &found));
        assert_ok(tap_qnn_probe_fp16(&device, &found.has_fp16));
        tap_qnn_device_close(&device);
        assert_int_equal(listed->arch, found.arch);
        assert_int_equal(listed->vtcm_mb, found.vtcm_mb);
        assert_int_equal(listed->has_fp16, found.has_fp16 && found.arch > TAP_OLDEST_ARCH);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_rejected_op_is_reported_with_the_librarys_words),
        cmocka_unit_test(the_table_of_socs_is_what_the_library_builds),
        cmocka_unit_test(an_output_in_npu_form_feeds_another_session),
        cmocka_unit_test(a_call_on_another_thread_neither_takes_nor_adds_log_lines),
        cmocka_unit_test(output_comes_back_after_overlapping_calls),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
