#include "debug/search/trial.h"

#include <math.h>

#include "debug/replay/score.h"

tap_status tap_with_given_overrides(const tap_debug_context *context, tap_arena *arena,
                                    tap_overrides *overrides) {
    const size_t given = context->options.override_count;
    tap_override *all = TAP_NEW(arena, tap_override, given + overrides->count);
    TAP_CHECK_ALLOC(all);
    for (size_t i = 0; i < given + overrides->count; i++) {
        all[i] = i < given ? context->options.overrides[i] : overrides->at[i - given];
    }
    *overrides = (tap_overrides){all, given + overrides->count};
    return NULL;
}

tap_status tap_trial_open(const tap_debug_context *context, const tap_trial *trial,
                          tap_arena *scratch, tap_target **target) {
    tap_build build = {context->model, context->options, trial->taps};
    tap_overrides all = trial->overrides;
    TAP_TRY(tap_with_given_overrides(context, scratch, &all));
    build.options.no_check = !trial->checks_itself;
    build.options.overrides = all.at;
    build.options.override_count = all.count;
    return tap_target_open(&build, &context->settings, target);
}

tap_status tap_trial_step(const tap_debug_context *context, const tap_trial *trial,
                          tap_target *target, size_t sample, tap_outcome *outcome) {
    const tap_sample *inputs = NULL;
    TAP_TRY(tap_samples_read(context->samples, sample, &inputs));
    TAP_TRY(tap_target_run(target, inputs, outcome));
    *trial->builds += outcome->builds;
    return NULL;
}

static tap_status baseline(const tap_debug_context *context, const tap_outcome *outcome,
                           size_t sample, tap_trial_result *result) {
    if (outcome->target_failure) {
        *result = (tap_trial_result){
            INFINITY, sample, tap_arena_format(context->arena, "%s", outcome->target_failure)};
        TAP_CHECK_ALLOC(result->target_failure);
        return NULL;
    }
    const tap_sample *inputs = NULL;
    tap_expected_outputs right = {0};
    double error = 0;
    TAP_TRY(tap_samples_read(context->samples, sample, &inputs));
    tap_status status = tap_replayer_run(context->baseline, inputs, NULL, NULL, &right);
    status = status ? status
                    : tap_score_outputs(&context->graph_index, &outcome->outputs, &right,
                                        context->bound, NULL, &error);
    tap_expected_outputs_release(&right);
    if (error >= result->error) {
        *result = (tap_trial_result){error, sample, .partitions = outcome->info.partitions,
                                     .crossing_bytes = outcome->info.crossing_bytes};
    }
    return status;
}

static tap_status keep_fusions(const tap_debug_context *context, const tap_outcome *outcome,
                               tap_trial_result *result) {
    result->fusion_count = outcome->fusion_count;
    result->last_fusion = outcome->last_fusion;
    TAP_TRY(tap_arena_keep(context->arena, &result->last_fusion.name));
    return tap_arena_keep(context->arena, &result->last_fusion.node);
}

tap_status tap_trial_run(const tap_debug_context *context, const tap_trial *trial,
                         tap_trial_result *result) {
    const bool is_all = trial->sample == TAP_EVERY_SAMPLE;
    const size_t end = is_all ? tap_samples_count(context->samples) : trial->sample + 1;
    tap_arena scratch = {0};
    tap_target *target = NULL;
    *result = (tap_trial_result){0};
    tap_status status = tap_trial_open(context, trial, &scratch, &target);
    for (size_t i = is_all ? 0 : trial->sample; i < end && !status && !result->target_failure;
         i++) {
        tap_outcome outcome = {0};
        status = tap_trial_step(context, trial, target, i, &outcome);
        status = status ? status : baseline(context, &outcome, i, result);
        status = status ? status : keep_fusions(context, &outcome, result);
        tap_outcome_release(&outcome);
    }
    tap_target_close(target);
    tap_arena_release(&scratch);
    return status;
}

tap_status tap_open_widened_baseline(const tap_debug_context *context, const tap_trial *trial,
                                     tap_arena *scratch, tap_replayer **baseline) {
    tap_overrides all = trial->overrides;
    TAP_TRY(tap_with_given_overrides(context, scratch, &all));
    const tap_replayer_options options = {.is_quick = true,
                                          .threads = context->options.threads,
                                          .overrides = all.at,
                                          .override_count = all.count};
    return tap_replayer_open(context->model, &context->graph_index, &options, baseline);
}

tap_status tap_trial_run_widened(const tap_debug_context *context, const tap_trial *trial,
                                 tap_trial_result *result) {
    tap_arena scratch = {0};
    tap_debug_context widened = *context;
    widened.baseline = NULL;
    tap_status status = tap_open_widened_baseline(context, trial, &scratch, &widened.baseline);
    status = status ? status : tap_trial_run(&widened, trial, result);
    tap_replayer_close(widened.baseline);
    tap_arena_release(&scratch);
    return status;
}

tap_status tap_trial_analyze(tap_debug_context *context, const tap_trial *trial,
                             tap_sample_analysis *analysis) {
    tap_target *target = NULL;
    analysis->sample = trial->sample;
    tap_status status = tap_trial_open(context, trial, &analysis->arena, &target);
    status =
        status ? status : tap_trial_step(context, trial, target, trial->sample, &analysis->outcome);
    tap_target_close(target);
    return status || analysis->outcome.target_failure ? status
                                                      : tap_analyze_sample(context, analysis);
}
