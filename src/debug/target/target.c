#include "debug/target/target.h"

#include <stdlib.h>

#include "debug/target/remote.h"
#include "debug/target/runner.h"
#include "debug/target/schedule.h"

struct tap_target {
    tap_build build;
    tap_arena arena;
    const char *program; // the worker's, or NULL
    // The build that is kept between runs is in one of these.
    tap_child worker;
    tap_runner runner;
};

tap_status tap_target_open(const tap_build *build, tap_target **target) {
    tap_target *made = calloc(1, sizeof *made);
    TAP_CHECK_ALLOC(made);
    made->build = *build;
    tap_status status = tap_find_worker(build->settings, &made->arena, &made->program);
    if (status) {
        tap_target_close(made);
        return status;
    }
    *target = made;
    return NULL;
}

static void drop_build(tap_target *target) {
    tap_remote_stop(&target->worker);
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
    outcome->builds += !target->worker.id && !target->runner.session;
    if (target->program) {
        return tap_remote_run(target->program, build, sample, &target->worker, outcome);
    }
    target->runner.build = *build;
    const tap_sink sink = {add_to_trace, &outcome->taps};
    return tap_runner_run(&target->runner, sample, sink, outcome);
}

// No pass's build is kept: together they would hold every tapped tensor after all.
static tap_status run_passes(tap_target *target, tap_schedule *schedule, const tap_sample *sample,
                             tap_outcome *outcome) {
    drop_build(target);
    for (size_t i = 0; i < schedule->pass_count && !outcome->breakdown; i++) {
        tap_build build = target->build;
        build.taps = schedule->passes[i];
        tap_trace_release(&outcome->outputs);
        tap_status status = run_build(target, &build, sample, outcome);
        drop_build(target);
        TAP_TRY(status);
    }
    return tap_schedule_merge(schedule, &outcome->taps);
}

static tap_status run_within_limit(tap_target *target, tap_schedule *schedule,
                                   const tap_sample *sample, tap_outcome *outcome) {
    const tap_build *build = &target->build;
    if (build->settings->max_memory && build->taps.all_but) {
        TAP_TRY(tap_schedule_make(build, sample, schedule));
    }
    return schedule->pass_count > 1 ? run_passes(target, schedule, sample, outcome)
                                    : run_build(target, build, sample, outcome);
}

tap_status tap_target_run(tap_target *target, const tap_sample *sample, tap_outcome *outcome) {
    tap_schedule schedule = {0};
    outcome->ran_in_process = !target->program;
    tap_status status = run_within_limit(target, &schedule, sample, outcome);
    tap_schedule_release(&schedule);
    if (status || outcome->breakdown) {
        drop_build(target);
        tap_trace_release(&outcome->taps);
        outcome->placements = NULL;
        outcome->mends = NULL;
        outcome->info = (tap_session_info){0};
    }
    return status;
}

void tap_outcome_release(tap_outcome *outcome) {
    tap_trace_release(&outcome->outputs);
    tap_trace_release(&outcome->taps);
    *outcome = (tap_outcome){0};
}
