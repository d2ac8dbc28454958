#include "debug/target/runner.h"

#include "remote/client.h"
#include "session/internal.h"

static bool wants(void *user, const char *name) {
    const tap_runner *runner = user;
    return (tap_map_get_name(&runner->named, name) != NULL) != runner->build.taps.all_but;
}

static tap_status on_tensor(void *user, const tap_event *event) {
    const tap_runner *runner = user;
    return event->is_helper ? NULL : runner->sink.take(runner->sink.user, event);
}

static tap_status open_session(tap_runner *runner) {
    const tap_taps *taps = &runner->build.taps;
    for (size_t i = 0; i < taps->count; i++) {
        TAP_TRY(tap_map_put_name(&runner->named, &runner->arena, taps->names[i], runner));
    }
    tap_options options = runner->build.options;
    options.observer = (tap_observer){0};
    if (taps->all_but || taps->count) {
        options.observer = (tap_observer){runner, on_tensor, wants, .skips_helpers = true};
    }
    if (runner->worker || options.device) {
        const tap_client_settings settings = {runner->worker, runner->time_limit, true,
                                              &runner->has_broken_down};
        return tap_client_create(runner->build.model, &options, &settings, &runner->session);
    }
    TAP_TRY(tap_session_create(runner->build.model, &options, &runner->session));
    if (!tap_session_checks(runner->session)->is_on) {
        tap_session_admit_any_value(runner->session);
    }
    return NULL;
}

static tap_status collect_fusions(const tap_session *session, tap_arena *arena,
                                  tap_outcome *outcome) {
    outcome->fusion_count = 0;
    outcome->last_fusion = (tap_rewrite){0};
    const tap_rewrite *rewrite = NULL;
    for (size_t i = 0; (rewrite = tap_session_rewrite(session, i)); i++) {
        if (rewrite->is_fusion) {
            outcome->fusion_count++;
            outcome->last_fusion = *rewrite;
        }
    }
    TAP_TRY(tap_arena_keep(arena, &outcome->last_fusion.name));
    return tap_arena_keep(arena, &outcome->last_fusion.node);
}

static tap_status collect(const tap_runner *runner, tap_outcome *outcome) {
    const tap_model *model = runner->build.model;
    TAP_TRY(tap_trace_add_outputs(&outcome->outputs, model, runner->session));
    tap_arena *arena = &outcome->outputs.arena;
    const size_t count = tap_model_node_count(model);
    outcome->placements = TAP_NEW(arena, tap_placement, count);
    outcome->mends = TAP_NEW(arena, const char *, count);
    TAP_CHECK_ALLOC(outcome->placements && outcome->mends);
    for (size_t i = 0; i < count; i++) {
        outcome->mends[i] = tap_session_mend(runner->session, i);
        TAP_TRY(tap_arena_keep(arena, &outcome->mends[i]));
        outcome->placements[i] = tap_session_placement(runner->session, i);
        TAP_TRY(tap_arena_keep(arena, &outcome->placements[i].backend));
        TAP_TRY(tap_arena_keep(arena, &outcome->placements[i].reason));
    }
    TAP_TRY(collect_fusions(runner->session, arena, outcome));
    outcome->info = *tap_session_describe(runner->session);
    return tap_keep_info(arena, &outcome->info);
}

tap_status tap_runner_run(tap_runner *runner, const tap_sample *sample, tap_sink sink,
                          tap_outcome *outcome) {
    runner->sink = sink;
    tap_status status = runner->session ? NULL : open_session(runner);
    if (status && !runner->has_broken_down) {
        return status;
    }
    status = status ? status : tap_session_run(runner->session, sample->feeds, sample->feed_count);
    // With no fallback, the user has asked for a node that the backend refuses to be an error.
    if (runner->has_broken_down ||
        (tap_status_code(status) == TAP_BACKEND_FAILED && !runner->build.options.no_fallback)) {
        outcome->target_failure =
            tap_arena_format(&outcome->outputs.arena, "%s", tap_status_message(status));
        tap_status_free(status);
        TAP_CHECK_ALLOC(outcome->target_failure);
        return NULL;
    }
    TAP_TRY_IN(status, "%s", sample->label);
    return collect(runner, outcome);
}

void tap_runner_release(tap_runner *runner) {
    tap_session_free(runner->session);
    tap_arena_release(&runner->arena);
    *runner = (tap_runner){0};
}

void tap_outcome_release(tap_outcome *outcome) {
    tap_trace_release(&outcome->outputs);
    tap_trace_release(&outcome->taps);
    *outcome = (tap_outcome){0};
}
