#include "debug/target/target.h"

#include <stdlib.h>

#include "debug/target/passes.h"
#include "remote/client.h"
#include "remote/runner.h"

struct tap_target {
    tap_build build;
    tap_arena arena;
    size_t max_memory;
    // The build that is kept between runs is in one of these.
    tap_client client; // has no program if there is no worker
    tap_runner runner;
};

tap_status tap_target_open(const tap_build *build, const tap_debug_options *settings,
                           tap_target **target) {
    tap_target *made = calloc(1, sizeof *made);
    TAP_CHECK_ALLOC(made);
    made->build = *build;
    made->max_memory = settings->max_memory;
    made->client.time_limit = settings->time_limit;
    tap_status status = tap_find_worker(settings->worker, &made->arena, &made->client.program);
    if (status) {
        tap_target_close(made);
        return status;
    }
    *target = made;
    return NULL;
}

static void drop_build(tap_target *target) {
    tap_client_stop(&target->client);
    tap_runner_release(&target->runner);
}

void tap_target_close(tap_target *target) {
    if (target) {
        drop_build(target);
        tap_arena_release(&target->arena);
        free(target);
    }
}

static tap_status add_to_trace(void *trace, const tap_event *event) {
    return tap_trace_add(trace, event);
}

// Makes the build, unless one is kept.
static tap_status run_build(tap_target *target, const tap_build *build, const tap_sample *sample,
                            tap_outcome *outcome) {
    outcome->builds += !target->client.worker.id && !target->runner.session;
    if (target->client.program) {
        return tap_client_run(&target->client, build, sample, outcome);
    }
    target->runner.build = *build;
    const tap_sink sink = {add_to_trace, &outcome->taps};
    return tap_runner_run(&target->runner, sample, sink, outcome);
}

// No pass's build is kept: together they would hold every tapped tensor after all.
static tap_status run_passes(tap_target *target, tap_pass_plan *pass_plan, const tap_sample *sample,
                             tap_outcome *outcome) {
    drop_build(target);
    for (size_t i = 0; i < pass_plan->pass_count && !outcome->target_failure; i++) {
        tap_build build = target->build;
        build.taps = pass_plan->passes[i];
        tap_trace_release(&outcome->outputs);
        tap_status status = run_build(target, &build, sample, outcome);
        drop_build(target);
        TAP_TRY(status);
    }
    return tap_merge_tap_passes(pass_plan, &outcome->taps);
}

static tap_status run_within_limit(tap_target *target, tap_pass_plan *pass_plan,
                                   const tap_sample *sample, tap_outcome *outcome) {
    const tap_build *build = &target->build;
    if (target->max_memory && build->taps.all_but) {
        TAP_TRY(tap_plan_taps(build, sample, target->max_memory, pass_plan));
    }
    return pass_plan->pass_count > 1 ? run_passes(target, pass_plan, sample, outcome)
                                     : run_build(target, build, sample, outcome);
}

tap_status tap_target_run(tap_target *target, const tap_sample *sample, tap_outcome *outcome) {
    tap_pass_plan pass_plan = {0};
    outcome->ran_in_process = !target->client.program;
    tap_status status = run_within_limit(target, &pass_plan, sample, outcome);
    tap_pass_plan_release(&pass_plan);
    if (status || outcome->target_failure) {
        drop_build(target);
        tap_trace_release(&outcome->taps);
        outcome->placements = NULL;
        outcome->mends = NULL;
        outcome->info = (tap_session_info){0};
    }
    return status;
}
