#include "debug/target.h"

#include <stdlib.h>
#include <string.h>

struct tap_target {
    tap_build build;
    tap_arena arena;
    tap_map named;
    tap_session *session;
    tap_trace *taps; // during a run
    bool has_run;
};

static bool wants(void *user, const char *name) {
    const tap_target *target = user;
    return (tap_map_get_name(&target->named, name) != NULL) != target->build.taps.all_but;
}

static tap_status on_tensor(void *user, const tap_event *event) {
    const tap_target *target = user;
    return event->is_helper ? NULL : tap_trace_add(target->taps, event);
}

static tap_status open_target(tap_target *target) {
    const tap_taps *taps = &target->build.taps;
    for (size_t i = 0; i < taps->count; i++) {
        TAP_TRY(tap_map_put_name(&target->named, &target->arena, taps->names[i], target));
    }
    tap_options options = target->build.options;
    options.observer = (tap_observer){0};
    if (taps->all_but || taps->count) {
        options.observer = (tap_observer){target, on_tensor, wants, .skips_helpers = true};
    }
    return tap_session_create(target->build.model, &options, &target->session);
}

tap_status tap_target_open(const tap_build *build, tap_target **target) {
    tap_target *made = calloc(1, sizeof *made);
    TAP_CHECK_ALLOC(made);
    made->build = *build;
    tap_status status = open_target(made);
    if (status) {
        tap_target_close(made);
        return status;
    }
    *target = made;
    return NULL;
}

void tap_target_close(tap_target *target) {
    if (target) {
        tap_session_free(target->session);
        tap_arena_release(&target->arena);
        free(target);
    }
}

static tap_status collect(const tap_target *target, tap_outcome *outcome) {
    const tap_model *model = target->build.model;
    for (size_t i = 0; i < tap_model_output_count(model); i++) {
        const tap_event output = {tap_model_output(model, i)->name,
                                  false,
                                  tap_session_output(target->session, i),
                                  {.backend = ""}};
        TAP_TRY(tap_trace_add(&outcome->outputs, &output));
    }
    const size_t count = tap_model_node_count(model);
    outcome->placements = TAP_NEW(&outcome->outputs.arena, tap_placement, count);
    TAP_CHECK_ALLOC(outcome->placements);
    for (size_t i = 0; i < count; i++) {
        outcome->placements[i] = tap_session_placement(target->session, i);
    }
    outcome->info = *tap_session_describe(target->session);
    return NULL;
}

tap_status tap_target_run(tap_target *target, const tap_sample *sample, tap_outcome *outcome) {
    outcome->ran_in_process = true;
    outcome->builds = !target->has_run;
    target->has_run = true;
    target->taps = &outcome->taps;
    tap_status status = tap_session_run(target->session, sample->feeds, sample->feed_count);
    // With no fallback, the user has asked for a node that the backend refuses to be an error.
    if (tap_status_code(status) == TAP_BACKEND_FAILED && !target->build.options.no_fallback) {
        const char *message = tap_status_message(status);
        outcome->breakdown = tap_arena_string(&outcome->outputs.arena, message, strlen(message));
        tap_status_free(status);
        TAP_CHECK_ALLOC(outcome->breakdown);
        return NULL;
    }
    TAP_TRY_IN(status, "%s", sample->label);
    return collect(target, outcome);
}

void tap_outcome_release(tap_outcome *outcome) {
    tap_trace_release(&outcome->outputs);
    tap_trace_release(&outcome->taps);
    *outcome = (tap_outcome){0};
}
