// Debugging a model that has no file.

#include <stdlib.h>

#include "support.h"
#include "tensortap/tools.h"

static tap_model *build_product(const tap_tensor *weights) {
    tap_builder *builder = NULL;
    tap_model *model = NULL;
    assert_ok(tap_builder_create(21, &builder));
    assert_ok(tap_builder_add_input(builder, &(tap_port){"x", TAP_FLOAT32, {2, {4, 64}}}));
    assert_ok(tap_builder_add_output(builder, &(tap_port){"y"}));
    assert_ok(tap_builder_add_constant(builder, "w", weights));
    const tap_node_recipe node = {
        "MatMul", {(const char *[]){"x", "w"}, 2}, {(const char *[]){"y"}, 1}};
    assert_ok(tap_builder_add_node(builder, &node));
    assert_ok(tap_model_build(builder, &model));
    tap_builder_free(builder);
    return model;
}

static void a_built_model_runs_in_the_worker(void **state) {
    (void)state;
    tap_tensor *weights = make_tensor(TAP_FLOAT32, (tap_shape){2, {64, 32}}, NULL);
    tap_model *model = build_product(weights);
    tap_samples *samples = NULL;
    assert_ok(tap_samples_create(model, &(tap_sample_source){sizeof(tap_sample_source)}, &samples));
    const tap_options target = {sizeof target, .precision = TAP_FLOAT16};
    const tap_debug_options settings = {sizeof settings, .worker = WORKER};
    tap_report *report = NULL;
    assert_ok(tap_debug(model, &target, samples, &settings, &report));
    assert_int_equal(report->verdict, TAP_VERDICT_HEALTHY);
    assert_false(report->ran_in_process);
    assert_true(report->error > 0);
    tap_report_free(report);
    tap_samples_free(samples);
    tap_model_free(model);
    tap_tensor_free(weights);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_built_model_runs_in_the_worker)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
