#include "debug/replay/replayer.h"

#include <stdlib.h>
#include <string.h>

#include "session/internal.h"

struct tap_replayer {
    const tap_model *model;
    const tap_graph_index *graph_index;
    tap_session *session;
    // These three are those of the run under way.
    tap_hook *hook;
    void *user;
    tap_expected_outputs *answers;
};

static tap_status on_tensor(void *user, const tap_event *event) {
    const tap_replayer *replayer = user;
    const char *backend = event->layer.backend;
    if (replayer->hook && strcmp(backend, "host") != 0 && strcmp(backend, "input") != 0) {
        TAP_TRY(replayer->hook(replayer->user, event->name, (tap_tensor *)event->tensor));
    }
    const bool is_score = tap_map_get_name(&replayer->graph_index->scores, event->name);
    return is_score && replayer->answers ? tap_trace_add(&replayer->answers->scores, event) : NULL;
}

tap_status tap_replayer_open(const tap_model *model, const tap_graph_index *graph_index,
                             const tap_replayer_options *options, tap_replayer **replayer) {
    tap_replayer *made = calloc(1, sizeof *made);
    TAP_CHECK_ALLOC(made);
    *made = (tap_replayer){model, graph_index};
    const tap_options own = {.size = sizeof own,
                             .backend = options->is_quick ? "cpu" : "reference",
                             .threads = options->threads,
                             .no_fusion = true,
                             .overrides = options->overrides,
                             .override_count = options->override_count,
                             .observer = {made, on_tensor, .skips_helpers = true}};
    tap_status status = tap_session_create_replay(model, options->graph, &own, &made->session);
    if (status) {
        free(made);
        return status;
    }
    *replayer = made;
    return NULL;
}

void tap_replayer_close(tap_replayer *replayer) {
    if (replayer) {
        tap_session_free(replayer->session);
        free(replayer);
    }
}

tap_status tap_replayer_run(tap_replayer *replayer, const tap_sample *sample, tap_hook *hook,
                            void *user, tap_expected_outputs *answers) {
    replayer->hook = hook;
    replayer->user = user;
    replayer->answers = answers;
    TAP_TRY_IN(tap_session_run(replayer->session, sample->feeds, sample->feed_count), "%s",
               sample->label);
    return answers ? tap_trace_add_outputs(&answers->outputs, replayer->model, replayer->session)
                   : NULL;
}

void tap_expected_outputs_release(tap_expected_outputs *answers) {
    tap_trace_release(&answers->outputs);
    tap_trace_release(&answers->scores);
}
