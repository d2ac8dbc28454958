#include "debug/target/target.h"

#include <stdlib.h>

#include "debug/target/passes.h"
#include "debug/target/runner.h"
#include "remote/platform.h"

struct tap_target {
    tap_build build;
    tap_arena arena;
    size_t max_memory;
    const char *worker; // or NULL
    double time_limit;
    tap_runner runner; // holds the build that is kept between runs
};

tap_status tap_target_open(const tap_build *build, const tap_debug_options *settings,
                           tap_target **target) {
    tap_target *made = calloc(1, sizeof *made);
    TAP_CHECK_ALLOC(made);
    made->build = *build;
    made->max_memory = settings->max_memory;
    made->time_limit = settings->time_limit;
    tap_status status = tap_find_worker(settings->worker, &made->arena, &made->worker);
    if (status) {
        tap_target_close(made);
        return status;
    }
    *target = made;
    return NULL;
}

void tap_target_close(tap_target *target) {
    if (target) {
        tap_runner_release(&target->runner);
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
    if (!target->runner.session) {
        outcome->builds++;
        target->runner = (tap_runner){*build, target->worker, target->time_limit};
    }
    const tap_sink sink = {add_to_trace, &outcome->taps};
    return tap_runner_run(&target->runner, sample, sink, outcome);
}

// No pass's build is kept: together they would hold every tapped tensor after all.
static tap_status run_passes(tap_target *target, tap_pass_plan *pass_plan, const tap_sample *sample,
                             tap_outcome *outcome) {
    tap_runner_release(&target->runner);
    for (size_t i = 0; i < pass_plan->pass_count && !outcome->target_failure; i++) {
        tap_build build = target->build;
        build.taps = pass_plan->passes[i];
        tap_trace_release(&outcome->outputs);
        tap_status status = run_build(target, &build, sample, outcome);
        tap_runner_release(&target->runner);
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
    outcome->ran_in_process = !target->worker && !target->build.options.device;
    tap_status status = run_within_limit(target, &pass_plan, sample, outcome);
    tap_pass_plan_release(&pass_plan);
    if (status || outcome->target_failure) {
        tap_runner_release(&target->runner);
        tap_trace_release(&outcome->taps);
        outcome->placements = NULL;
        outcome->mends = NULL;
        outcome->info = (tap_session_info){0};
    }
    return status;
}
