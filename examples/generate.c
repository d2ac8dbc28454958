// Greedy generation with a decoder whose attention is GroupQueryAttention. Its inputs are the
// tokens, the mask and then the caches, and its outputs the scores and then the same caches.
//
// The caches and the mask keep one length, so the NPU builds one graph for the prompt and one for
// all the steps. Usage: generate MODEL BACKEND HEAD_SIZE COUNT TOKEN...

#include <stdio.h>
#include <stdlib.h>

#include <tensortap/tensortap.h>

enum { TOKENS, MASK, FIRST_CACHE };

static void check(tap_status status) {
    if (status) {
        fprintf(stderr, "%s\n", tap_status_message(status));
        exit(1);
    }
}

// On a device, the NPU reads and writes such a tensor where it lies.
static tap_tensor *zeros(tap_session *session, tap_dtype dtype, tap_shape shape) {
    tap_tensor *made = NULL;
    check(tap_session_create_tensor(session, dtype, &shape, NULL, &made));
    return made;
}

static int64_t best_of_last(const tap_tensor *logits) {
    const int64_t count = tap_tensor_shape(logits)->dims[2];
    const float *scores = (const float *)tap_tensor_data(logits) + tap_tensor_count(logits) - count;
    int64_t best = 0;
    for (int64_t i = 1; i < count; i++) {
        best = scores[i] > scores[best] ? i : best;
    }
    return best;
}

int main(int count, char **words) {
    if (count < 6) {
        fputs("usage: generate MODEL BACKEND HEAD_SIZE COUNT TOKEN...\n", stderr);
        return 2;
    }
    tap_model *model = NULL;
    tap_session *session = NULL;
    const tap_options options = {sizeof options, words[2], .hide_qnn_output = true};
    check(tap_model_load(words[1], &model));
    check(tap_session_create(model, &options, &session));

    const int64_t prompt = count - 5;
    const int64_t capacity = prompt + strtol(words[4], NULL, 10);
    const size_t inputs = tap_model_input_count(model);
    tap_feed *feeds = calloc(inputs + FIRST_CACHE, sizeof *feeds);
    if (!feeds) {
        return 1;
    }
    for (size_t i = 0; i < inputs; i++) {
        const tap_port *port = tap_model_input(model, i);
        const tap_shape row = {2, {1, i == TOKENS ? prompt : capacity}};
        const tap_shape cache = {4, {1, port->shape.dims[1], capacity, strtol(words[3], NULL, 10)}};
        tap_tensor *made = zeros(session, port->dtype, i < FIRST_CACHE ? row : cache);
        feeds[i] = (tap_feed){port->name, made};
        check(i < FIRST_CACHE ? NULL : tap_session_bind_output(session, i - 1, made));
    }
    int64_t *mask = tap_tensor_data(feeds[MASK].tensor);
    for (int64_t i = 0; i < prompt; i++) {
        ((int64_t *)tap_tensor_data(feeds[TOKENS].tensor))[i] = strtol(words[5 + i], NULL, 10);
        mask[i] = 1;
    }

    for (int64_t length = prompt; length < capacity; mask[length++] = 1) {
        check(tap_session_run(session, feeds, inputs));
        const int64_t token = best_of_last(tap_session_output(session, 0));
        printf("%lld ", (long long)token);
        tap_tensor_free((tap_tensor *)feeds[TOKENS].tensor);
        feeds[TOKENS].tensor = zeros(session, TAP_INT64, (tap_shape){2, {1, 1}});
        *(int64_t *)tap_tensor_data(feeds[TOKENS].tensor) = token;
    }
    const tap_session_info *info = tap_session_describe(session);
    printf("\n%zu plans for each stage\n", (size_t)info->plans_built / info->stages);

    tap_session_free(session);
    for (size_t i = 0; i < inputs; i++) {
        tap_tensor_free((tap_tensor *)feeds[i].tensor);
    }
    free(feeds);
    tap_model_free(model);
    return 0;
}
