// Sessions that share a model, each on a thread of its own. The preset "races" builds this with
// ThreadSanitizer.

#include <pthread.h>
#include <string.h>

#include "support.h"

enum { CALLERS = 4, ROUNDS = 6 };

typedef struct job {
    const tap_model *model;
    tap_feed feed;
    tap_options options;
    const tap_tensor *expected;
    pthread_barrier_t *start;
    tap_status status; // cmocka's assertions work on the main thread only
    int matches;
} job;

static tap_status open_and_run(job *j) {
    tap_session *session = NULL;
    tap_status status = tap_session_create(j->model, &j->options, &session);
    for (int run = 0; !status && run < 2; run++) {
        status = tap_session_run(session, &j->feed, 1);
    }
    if (!status) {
        const tap_tensor *output = tap_session_output(session, 0);
        j->matches += memcmp(output->data, j->expected->data, tap_tensor_bytes(j->expected)) == 0;
    }
    tap_session_free(session);
    return status;
}

// Sessions come and go, so weights are packed, shared and released while others use them.
static void *work(void *argument) {
    job *j = argument;
    pthread_barrier_wait(j->start);
    for (int round = 0; !j->status && round < ROUNDS; round++) {
        j->status = open_and_run(j);
    }
    return NULL;
}

// On a model of its own, so that the shared one starts cold.
static tap_tensor *run_alone(const char *name, const tap_options *options, const tap_feed *feed) {
    tap_model *model = load_model(name);
    tap_session *session = NULL;
    tap_tensor *output = NULL;
    assert_ok(tap_session_create(model, options, &session));
    assert_ok(tap_session_run(session, feed, 1));
    assert_ok(tap_tensor_create_plain(tap_session_output(session, 0), &output));
    tap_session_free(session);
    tap_model_free(model);
    return output;
}

static void check_sharing(const char *name, const char *input, tap_shape shape, tap_dtype weights) {
    tap_tensor *tensor = make_tensor(TAP_FLOAT32, shape, NULL);
    const tap_feed feed = {input, tensor};
    const tap_options options = {sizeof options, .weights = weights, .threads = 2};
    tap_tensor *expected = run_alone(name, &options, &feed);
    tap_model *model = load_model(name);

    pthread_barrier_t start;
    pthread_t threads[CALLERS];
    job jobs[CALLERS];
    pthread_barrier_init(&start, NULL, CALLERS);
    for (int i = 0; i < CALLERS; i++) {
        jobs[i] = (job){model, feed, options, expected, &start};
        assert_int_equal(pthread_create(&threads[i], NULL, work, &jobs[i]), 0);
    }
    for (int i = 0; i < CALLERS; i++) {
        pthread_join(threads[i], NULL);
    }
    for (int i = 0; i < CALLERS; i++) {
        assert_ok(jobs[i].status);
        assert_int_equal(jobs[i].matches, ROUNDS);
    }
    pthread_barrier_destroy(&start);
    tap_model_free(model);
    tap_tensor_free(expected);
    tap_tensor_free(tensor);
}

static void sessions_on_several_threads_agree_with_one_alone(void **state) {
    (void)state;
    check_sharing("cnn", "image", (tap_shape){4, {1, 3, 16, 16}}, TAP_DTYPE_NONE);
    check_sharing("staged", "x", (tap_shape){2, {20, 8}}, TAP_DTYPE_NONE);
    check_sharing("wide", "x", (tap_shape){2, {96, 256}}, TAP_DTYPE_NONE);
    check_sharing("wide", "x", (tap_shape){2, {96, 256}}, TAP_INT8);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sessions_on_several_threads_agree_with_one_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
