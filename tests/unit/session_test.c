// The public API: tensors in and out, taps, and sharing.

#include <string.h>

#include "support.h"

static const tap_shape image_shape = {4, {1, 3, 16, 16}};

static tap_session *open_session(const tap_model *model, tap_options options) {
    tap_session *session = NULL;
    options.size = sizeof options;
    assert_ok(tap_session_create(model, &options, &session));
    return session;
}

static void an_output_can_be_fed_back(void **state) {
    (void)state;
    tap_model *model = load_model("cache");
    tap_session *session = open_session(model, (tap_options){0});
    tap_tensor *empty = make_tensor(TAP_FLOAT32, (tap_shape){1, {0}}, NULL);
    tap_tensor *token = make_tensor(TAP_FLOAT32, (tap_shape){1, {1}}, NULL);
    const tap_tensor *past = empty;
    for (size_t step = 0; step < 100; step++) {
        tap_set_real(token, 0, (double)step);
        assert_ok(tap_session_run(session, (tap_feed[]){{"past", past}, {"new", token}}, 2));
        past = tap_session_output(session, 0);
        assert_int_equal(tap_tensor_count(past), step + 1);
        for (size_t i = 0; i <= step; i++) {
            assert_int_equal(tap_int_at(past, i), step - i);
        }
    }
    tap_tensor_free(empty);
    tap_tensor_free(token);
    tap_session_free(session);
    tap_model_free(model);
}

static void an_output_can_be_bound_over_an_input_with_spare_room(void **state) {
    (void)state;
    tap_model *model = load_model("cache");
    tap_session *session = open_session(model, (tap_options){0});
    float memory[4] = {1, 2, 0, 9};
    tap_tensor *past = NULL;
    tap_tensor *present = NULL;
    tap_tensor *token = make_tensor(TAP_FLOAT32, (tap_shape){1, {1}}, (double[]){7});
    assert_ok(tap_tensor_wrap(TAP_FLOAT32, &(tap_shape){1, {2}}, NULL, memory, &past));
    assert_ok(tap_tensor_wrap(TAP_FLOAT32, &(tap_shape){1, {3}}, NULL, memory, &present));
    assert_ok(tap_session_bind_output(session, 0, present));
    assert_ok(tap_session_run(session, (tap_feed[]){{"past", past}, {"new", token}}, 2));
    assert_memory_equal(memory, ((float[]){7, 1, 2, 9}), sizeof memory);
    assert_fails(tap_session_run(session, (tap_feed[]){{"past", present}, {"new", token}}, 2),
                 TAP_INVALID, "output 'present' is float32 4 but is bound to float32 3");
    assert_memory_equal(memory, ((float[]){7, 1, 2, 9}), sizeof memory);
    tap_tensor_free(past);
    tap_tensor_free(present);
    tap_tensor_free(token);
    tap_session_free(session);
    tap_model_free(model);
}

static void a_bound_cache_grows_in_place(void **state) {
    (void)state;
    enum { ROOM = 12, WIDTH = 4, UNTOUCHED = 77 };
    const tap_shape cache_shape = {4, {1, 1, ROOM, WIDTH}};
    tap_model *model = load_model("decoder");
    tap_session *bound = open_session(model, (tap_options){0});
    tap_session *copying = open_session(model, (tap_options){.backend = "reference"});
    tap_tensor *caches[2];
    const tap_tensor *pasts[2];
    for (size_t i = 0; i < 2; i++) {
        pasts[i] = caches[i] = make_tensor(TAP_FLOAT32, cache_shape, NULL);
        tap_set_real(caches[i], ROOM * WIDTH - 1, UNTOUCHED);
        assert_ok(tap_session_bind_output(bound, 1 + i, caches[i]));
    }
    for (size_t step = 0; step < ROOM - 1; step++) {
        tap_tensor *q = make_tensor(TAP_FLOAT32, (tap_shape){3, {1, 1, 8}}, NULL);
        tap_tensor *kv = make_tensor(TAP_FLOAT32, (tap_shape){3, {1, 1, WIDTH}}, NULL);
        tap_tensor *last = make_tensor(TAP_INT32, (tap_shape){1, {1}}, (double[]){(double)step});
        tap_feed feeds[] = {
            {"past_keys", pasts[0]}, {"past_values", pasts[1]}, {"q", q}, {"k", kv}, {"v", kv},
            {"last", last}};
        assert_ok(tap_session_run(copying, feeds, TAP_COUNT_OF(feeds)));
        for (size_t i = 0; i < 2; i++) {
            pasts[i] = tap_session_output(copying, 1 + i);
            feeds[i].tensor = caches[i];
        }
        assert_ok(tap_session_run(bound, feeds, TAP_COUNT_OF(feeds)));
        for (size_t i = 0; i < tap_tensor_count(q); i++) {
            assert_float_equal(tap_real_at(tap_session_output(bound, 0), i),
                               tap_real_at(tap_session_output(copying, 0), i), 1e-6);
        }
        // A copy of the present would have brought its zeros.
        for (size_t i = 0; i < 2; i++) {
            assert_memory_equal(caches[i]->data, pasts[i]->data,
                                (step + 1) * WIDTH * sizeof(float));
            assert_int_equal(tap_int_at(caches[i], ROOM * WIDTH - 1), UNTOUCHED);
        }
        tap_tensor_free(q);
        tap_tensor_free(kv);
        tap_tensor_free(last);
    }
    assert_int_equal(tap_session_describe(bound)->plans_built, 1);
    tap_tensor_free(caches[0]);
    tap_tensor_free(caches[1]);
    tap_session_free(bound);
    tap_session_free(copying);
    tap_model_free(model);
}

static void an_input_that_a_later_node_reads_is_not_updated_in_place(void **state) {
    (void)state;
    tap_model *model = load_model("scatter");
    tap_session *session = open_session(model, (tap_options){0});
    tap_tensor *old = make_tensor(TAP_FLOAT32, (tap_shape){1, {3}}, (double[]){1, 2, 3});
    tap_tensor *place = make_tensor(TAP_INT64, (tap_shape){2, {1, 1}}, (double[]){1});
    tap_tensor *fresh = make_tensor(TAP_FLOAT32, (tap_shape){1, {1}}, (double[]){7});
    assert_ok(tap_session_bind_output(session, 0, old));
    assert_ok(
        tap_session_run(session, (tap_feed[]){{"old", old}, {"place", place}, {"new", fresh}}, 3));
    assert_memory_equal(old->data, ((float[]){1, 7, 3}), 3 * sizeof(float));
    assert_int_equal(tap_int_at(tap_session_output(session, 1), 1), 5);
    tap_tensor_free(old);
    tap_tensor_free(place);
    tap_tensor_free(fresh);
    tap_session_free(session);
    tap_model_free(model);
}

static void a_failed_run_leaves_the_session_usable(void **state) {
    (void)state;
    tap_model *model = load_model("gather");
    tap_session *session = open_session(model, (tap_options){0});
    tap_tensor *index = make_tensor(TAP_INT64, (tap_shape){1, {1}}, (double[]){3});
    const tap_feed feed = {"index", index};
    assert_fails(tap_session_run(session, &feed, 1), TAP_INVALID,
                 "node 'Gather_y' (Gather): index 3");
    assert_null(tap_session_output(session, 0));
    assert_fails(tap_session_run(session, NULL, 0), TAP_INVALID,
                 "input 'index' (int64, 1) is missing");
    tap_set_int(index, 0, -1);
    assert_ok(tap_session_run(session, &feed, 1));
    assert_int_equal(tap_int_at(tap_session_output(session, 0), 0), 30);
    tap_tensor_free(index);
    tap_session_free(session);
    tap_model_free(model);
}

static bool wants_block(void *user, const char *name) {
    (void)user;
    return strcmp(name, "block") == 0;
}

static tap_status check_block(void *user, const tap_event *event) {
    assert_string_equal(event->name, "block");
    assert_string_equal(event->layer.name, "Conv_mixed");
    assert_int_equal(event->layer.source_count, 3);
    assert_string_equal(event->layer.sources[2]->name, "Relu_block");
    assert_int_equal(tap_tensor_storage(event->tensor)->layout, TAP_LAYOUT_CHANNELS_LAST);
    return ++*(int *)user == 2 ? tap_status_create(TAP_IO_FAILED, "enough") : NULL;
}

static void a_tap_gets_a_fused_tensor_as_stored_and_can_stop_the_run(void **state) {
    (void)state;
    int calls = 0;
    tap_model *model = load_model("cnn");
    tap_session *session =
        open_session(model, (tap_options){.observer = {&calls, check_block, wants_block}});
    tap_tensor *image = make_tensor(TAP_FLOAT32, image_shape, NULL);
    assert_ok(tap_session_run(session, &(tap_feed){"image", image}, 1));
    assert_int_equal(calls, 1);
    assert_fails(tap_session_run(session, &(tap_feed){"image", image}, 1), TAP_IO_FAILED, "enough");
    tap_tensor_free(image);
    tap_session_free(session);
    tap_model_free(model);
}

static void options_from_an_older_header_are_accepted(void **state) {
    (void)state;
    tap_model *model = load_model("cnn");
    tap_session *session = NULL;
    tap_options options = {.backend = "reference", .threads = -1};
    assert_fails(tap_session_create(model, &options, &session), TAP_INVALID, "sizeof(tap_options)");
    options.size = offsetof(tap_options, precision);
    assert_ok(tap_session_create(model, &options, &session));
    assert_string_equal(tap_session_describe(session)->backend, "reference");
    tap_session_free(session);
    tap_model_free(model);
}

static void a_tensor_that_a_session_makes_has_its_storage(void **state) {
    (void)state;
    tap_model *model = load_model("range");
    tap_session *session = NULL;
    tap_tensor *halves = NULL;
    const tap_shape shape = {2, {3, 5}};
    assert_ok(tap_session_create(model, NULL, &session));
    assert_ok(tap_session_create_tensor(session, TAP_FLOAT32, &shape, &(tap_storage){TAP_FLOAT16},
                                        &halves));
    const tap_storage strided = {TAP_FLOAT32, .strides = (const int64_t[]){10, 1}};
    assert_fails(tap_session_create_tensor(session, TAP_FLOAT32, &shape, &strided, &halves),
                 TAP_INVALID, "no strides");
    tap_session_free(session);
    tap_model_free(model);
    assert_int_equal(tap_tensor_bytes(halves), 30);
    assert_memory_equal(tap_tensor_data(halves), (char[30]){0}, 30);
    tap_tensor_free(halves);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_output_can_be_fed_back),
        cmocka_unit_test(an_output_can_be_bound_over_an_input_with_spare_room),
        cmocka_unit_test(a_bound_cache_grows_in_place),
        cmocka_unit_test(an_input_that_a_later_node_reads_is_not_updated_in_place),
        cmocka_unit_test(a_failed_run_leaves_the_session_usable),
        cmocka_unit_test(a_tap_gets_a_fused_tensor_as_stored_and_can_stop_the_run),
        cmocka_unit_test(options_from_an_older_header_are_accepted),
        cmocka_unit_test(a_tensor_that_a_session_makes_has_its_storage),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
