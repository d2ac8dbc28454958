#include "debug/oracle.h"

#include <stdlib.h>
#include <string.h>

#include "session/internal.h"

struct tap_oracle {
    const tap_model *model;
    const tap_anatomy *anatomy;
    tap_session *session;
    // These three are those of the run under way.
    tap_hook *hook;
    void *user;
    tap_answers *answers;
};

static tap_status on_tensor(void *user, const tap_event *event) {
    const tap_oracle *oracle = user;
    const char *backend = event->layer.backend;
    if (oracle->hook && strcmp(backend, "host") != 0 && strcmp(backend, "input") != 0) {
        TAP_TRY(oracle->hook(oracle->user, event->name, (tap_tensor *)event->tensor));
    }
    const bool is_score = tap_map_get_name(&oracle->anatomy->scores, event->name);
    return is_score && oracle->answers ? tap_trace_add(&oracle->answers->scores, event) : NULL;
}

tap_status tap_oracle_open(const tap_model *model, const tap_anatomy *anatomy,
                           const tap_oracle_options *options, tap_oracle **oracle) {
    tap_oracle *made = calloc(1, sizeof *made);
    TAP_CHECK_ALLOC(made);
    *made = (tap_oracle){model, anatomy};
    const tap_options own = {.size = sizeof own,
                             .backend = options->is_quick ? "cpu" : "reference",
                             .threads = options->threads,
                             .no_fusion = true,
                             .overrides = options->overrides,
                             .override_count = options->override_count,
                             .observer = {made, on_tensor, .skips_helpers = true}};
    tap_status status = tap_session_create_oracle(model, options->graph, &own, &made->session);
    if (status) {
        free(made);
        return status;
    }
    *oracle = made;
    return NULL;
}

void tap_oracle_close(tap_oracle *oracle) {
    if (oracle) {
        tap_session_free(oracle->session);
        free(oracle);
    }
}

tap_status tap_oracle_run(tap_oracle *oracle, const tap_sample *sample, tap_hook *hook, void *user,
                          tap_answers *answers) {
    oracle->hook = hook;
    oracle->user = user;
    oracle->answers = answers;
    TAP_TRY_IN(tap_session_run(oracle->session, sample->feeds, sample->feed_count), "%s",
               sample->label);
    return answers ? tap_trace_add_outputs(&answers->outputs, oracle->model, oracle->session)
                   : NULL;
}

void tap_answers_release(tap_answers *answers) {
    tap_trace_release(&answers->outputs);
    tap_trace_release(&answers->scores);
}
