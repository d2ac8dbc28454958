#include "debug/trial.h"

#include <math.h>

#include "debug/score.h"

tap_status tap_with_given_overrides(const tap_lab *lab, tap_arena *arena,
                                    tap_overrides *overrides) {
    const size_t given = lab->options.override_count;
    tap_override *all = TAP_NEW(arena, tap_override, given + overrides->count);
    TAP_CHECK_ALLOC(all);
    for (size_t i = 0; i < given + overrides->count; i++) {
        all[i] = i < given ? lab->options.overrides[i] : overrides->at[i - given];
    }
    *overrides = (tap_overrides){all, given + overrides->count};
    return NULL;
}

tap_status tap_trial_open(const tap_lab *lab, const tap_trial *trial, tap_arena *scratch,
                          tap_target **target) {
    tap_build build = {lab->model, lab->options, trial->taps};
    tap_overrides all = trial->overrides;
    TAP_TRY(tap_with_given_overrides(lab, scratch, &all));
    build.options.no_check = !trial->checks_itself;
    build.options.overrides = all.at;
    build.options.override_count = all.count;
    return tap_target_open(&build, &lab->settings, target);
}

tap_status tap_trial_step(const tap_lab *lab, const tap_trial *trial, tap_target *target,
                          size_t sample, tap_outcome *outcome) {
    const tap_sample *inputs = NULL;
    TAP_TRY(tap_samples_read(lab->samples, sample, &inputs));
    TAP_TRY(tap_target_run(target, inputs, outcome));
    *trial->builds += outcome->builds;
    return NULL;
}

static tap_status judge(const tap_lab *lab, const tap_outcome *outcome, size_t sample,
                        tap_result *result) {
    if (outcome->breakdown) {
        *result =
            (tap_result){INFINITY, sample, tap_arena_format(lab->arena, "%s", outcome->breakdown)};
        TAP_CHECK_ALLOC(result->breakdown);
        return NULL;
    }
    const tap_sample *inputs = NULL;
    tap_answers right = {0};
    double error = 0;
    TAP_TRY(tap_samples_read(lab->samples, sample, &inputs));
    tap_status status = tap_oracle_run(lab->judge, inputs, NULL, NULL, &right);
    status = status ? status
                    : tap_score_outputs(&lab->anatomy, &outcome->outputs, &right, lab->bound, NULL,
                                        &error);
    tap_answers_release(&right);
    if (error >= result->error) {
        *result = (tap_result){error, sample, .partitions = outcome->info.partitions,
                               .crossing_bytes = outcome->info.crossing_bytes};
    }
    return status;
}

static tap_status keep_fusions(const tap_lab *lab, const tap_outcome *outcome, tap_result *result) {
    result->fusion_count = outcome->fusion_count;
    result->last_fusion = outcome->last_fusion;
    TAP_TRY(tap_arena_keep(lab->arena, &result->last_fusion.name));
    return tap_arena_keep(lab->arena, &result->last_fusion.node);
}

tap_status tap_trial_run(const tap_lab *lab, const tap_trial *trial, tap_result *result) {
    const bool is_all = trial->sample == TAP_EVERY_SAMPLE;
    const size_t end = is_all ? tap_samples_count(lab->samples) : trial->sample + 1;
    tap_arena scratch = {0};
    tap_target *target = NULL;
    *result = (tap_result){0};
    tap_status status = tap_trial_open(lab, trial, &scratch, &target);
    for (size_t i = is_all ? 0 : trial->sample; i < end && !status && !result->breakdown; i++) {
        tap_outcome outcome = {0};
        status = tap_trial_step(lab, trial, target, i, &outcome);
        status = status ? status : judge(lab, &outcome, i, result);
        status = status ? status : keep_fusions(lab, &outcome, result);
        tap_outcome_release(&outcome);
    }
    tap_target_close(target);
    tap_arena_release(&scratch);
    return status;
}

tap_status tap_open_widened_judge(const tap_lab *lab, const tap_trial *trial, tap_arena *scratch,
                                  tap_oracle **judge) {
    tap_overrides all = trial->overrides;
    TAP_TRY(tap_with_given_overrides(lab, scratch, &all));
    const tap_oracle_options options = {.is_quick = true,
                                        .threads = lab->options.threads,
                                        .overrides = all.at,
                                        .override_count = all.count};
    return tap_oracle_open(lab->model, &lab->anatomy, &options, judge);
}

tap_status tap_trial_run_widened(const tap_lab *lab, const tap_trial *trial, tap_result *result) {
    tap_arena scratch = {0};
    tap_lab widened = *lab;
    widened.judge = NULL;
    tap_status status = tap_open_widened_judge(lab, trial, &scratch, &widened.judge);
    status = status ? status : tap_trial_run(&widened, trial, result);
    tap_oracle_close(widened.judge);
    tap_arena_release(&scratch);
    return status;
}

tap_status tap_trial_survey(tap_lab *lab, const tap_trial *trial, tap_survey *survey) {
    tap_target *target = NULL;
    survey->sample = trial->sample;
    tap_status status = tap_trial_open(lab, trial, &survey->arena, &target);
    status = status ? status : tap_trial_step(lab, trial, target, trial->sample, &survey->outcome);
    tap_target_close(target);
    return status || survey->outcome.breakdown ? status : tap_survey_take(lab, survey);
}
