// The plan cache, through a model whose float input `limit` decides a shape and `data` does not.

#include "support.h"

typedef struct fixture {
    tap_model *model;
    tap_session *session;
    tap_tensor *limit;
    tap_tensor *data;
} fixture;

static fixture open_fixture(tap_options options) {
    fixture f = {load_model("range"), NULL, make_scalar(TAP_FLOAT32, 0),
                 make_tensor(TAP_FLOAT32, (tap_shape){1, {4}}, NULL)};
    options.size = sizeof options;
    assert_ok(tap_session_create(f.model, &options, &f.session));
    return f;
}

static void close_fixture(fixture *f) {
    tap_tensor_free(f->limit);
    tap_tensor_free(f->data);
    tap_session_free(f->session);
    tap_model_free(f->model);
}

// Runs with new data each time. Returns whether the plan was found in the cache.
static bool run_with(const fixture *f, const tap_tensor *limit, size_t expected_length) {
    const uint64_t hits = tap_session_describe(f->session)->plan_hits;
    tap_set_real(f->data, 0, random_float());
    assert_ok(tap_session_run(f->session, (tap_feed[]){{"limit", limit}, {"data", f->data}}, 2));
    assert_int_equal(tap_tensor_count(tap_session_output(f->session, 0)), expected_length);
    assert_true(tap_real_at(tap_session_output(f->session, 1), 0) == 2 * tap_real_at(f->data, 0));
    return tap_session_describe(f->session)->plan_hits > hits;
}

// Overwrites the one buffer in place, so that only its value tells the calls apart.
static bool run_to(const fixture *f, size_t limit) {
    tap_set_real(f->limit, 0, (double)limit);
    return run_with(f, f->limit, limit);
}

static void the_key_holds_deciding_values_and_no_others(void **state) {
    (void)state;
    fixture f = open_fixture((tap_options){0});
    assert_false(run_to(&f, 3));
    assert_false(run_to(&f, 13));
    assert_true(run_to(&f, 13));
    assert_false(run_to(&f, 2));
    assert_false(run_to(&f, 5));
    assert_true(run_to(&f, 3));
    close_fixture(&f);
}

static void a_value_in_another_storage_is_read_for_what_it_means(void **state) {
    (void)state;
    fixture f = open_fixture((tap_options){0});
    uint16_t seven = 0x4700;
    tap_tensor *half = NULL;
    assert_ok(
        tap_tensor_wrap(TAP_FLOAT32, &(tap_shape){0}, &(tap_storage){TAP_FLOAT16}, &seven, &half));
    assert_false(run_to(&f, 3));
    assert_false(run_with(&f, half, 7));
    assert_true(run_to(&f, 3));
    assert_true(run_to(&f, 7));
    tap_tensor_free(half);
    close_fixture(&f);
}

static void another_sessions_fp16_output_can_decide_a_shape(void **state) {
    (void)state;
    fixture f = open_fixture((tap_options){0});
    tap_model *model = load_model("negate");
    tap_session *narrow = NULL;
    const tap_options options = {sizeof options, .precision = TAP_FLOAT16, .keep_storage = true};
    assert_ok(tap_session_create(model, &options, &narrow));
    tap_tensor *x = make_scalar(TAP_FLOAT32, -7);
    assert_ok(tap_session_run(narrow, &(tap_feed){"x", x}, 1));
    assert_int_equal(tap_tensor_storage(tap_session_output(narrow, 0))->dtype, TAP_FLOAT16);

    assert_false(run_to(&f, 3));
    assert_false(run_with(&f, tap_session_output(narrow, 0), 7));
    assert_true(run_to(&f, 3));
    tap_tensor_free(x);
    tap_session_free(narrow);
    tap_model_free(model);
    close_fixture(&f);
}

static void the_least_recently_used_plan_goes_first(void **state) {
    (void)state;
    fixture f = open_fixture((tap_options){.max_plans = 2});
    run_to(&f, 1);
    run_to(&f, 2);
    assert_true(run_to(&f, 1));
    assert_false(run_to(&f, 3));
    assert_true(run_to(&f, 1));
    assert_false(run_to(&f, 2));
    assert_int_equal(tap_session_describe(f.session)->plans_cached, 2);
    assert_int_equal(tap_session_describe(f.session)->plans_evicted, 2);
    close_fixture(&f);
}

static void the_limit_on_bytes_holds(void **state) {
    (void)state;
    enum { LIMIT = 1 << 20 };
    fixture f = open_fixture((tap_options){.max_plans = 1000, .max_plan_bytes = LIMIT});
    for (size_t length = 1; length <= 300; length++) {
        run_to(&f, length);
        assert_true(tap_session_describe(f.session)->plan_bytes <= LIMIT);
    }
    assert_true(tap_session_describe(f.session)->plans_evicted > 0);
    assert_true(run_to(&f, 299));
    close_fixture(&f);
}

static void force_resize_plans_every_time(void **state) {
    (void)state;
    fixture f = open_fixture((tap_options){.force_resize = true});
    assert_false(run_to(&f, 3));
    assert_false(run_to(&f, 3));
    assert_int_equal(tap_session_describe(f.session)->plans_built, 2);
    close_fixture(&f);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_key_holds_deciding_values_and_no_others),
        cmocka_unit_test(a_value_in_another_storage_is_read_for_what_it_means),
        cmocka_unit_test(another_sessions_fp16_output_can_decide_a_shape),
        cmocka_unit_test(the_least_recently_used_plan_goes_first),
        cmocka_unit_test(the_limit_on_bytes_holds),
        cmocka_unit_test(force_resize_plans_every_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
