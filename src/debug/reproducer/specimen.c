#include "debug/reproducer/specimen.h"

#include "debug/score.h"

// Starts zeroed.
typedef struct loaded {
    tap_model *model;
    tap_anatomy anatomy;
} loaded;

static tap_status load(tap_bytes file, loaded *made) {
    TAP_TRY(tap_model_load_bytes(file.data, file.size, &made->model));
    return tap_anatomy_read(made->model, &made->anatomy);
}

static void unload(loaded *made) {
    tap_anatomy_release(&made->anatomy);
    tap_model_free(made->model);
}

static tap_sample sample_of(const tap_cutout *cutout) {
    return (tap_sample){"the reproducer", false, cutout->inputs, cutout->input_count};
}

static tap_status ask_reference(const loaded *draft, tap_specimen *specimen) {
    const tap_sample sample = sample_of(specimen->cutout);
    tap_oracle *oracle = NULL;
    TAP_TRY(tap_oracle_open(draft->model, &draft->anatomy, &(tap_oracle_options){.threads = 1},
                            &oracle));
    tap_status status = tap_oracle_run(oracle, &sample, NULL, NULL, &specimen->right);
    tap_oracle_close(oracle);
    return status;
}

static tap_status judge(const tap_lab *lab, const loaded *final, const tap_outcome *outcome,
                        tap_specimen *specimen) {
    if (outcome->breakdown) {
        specimen->breakdown = tap_arena_format(&specimen->arena, "%s", outcome->breakdown);
        TAP_CHECK_ALLOC(specimen->breakdown);
        return NULL;
    }
    return tap_score_as_test(&final->anatomy, &outcome->outputs, &specimen->right, lab->bound,
                             &specimen->error);
}

static tap_status ask_target(const tap_lab *lab, const loaded *final, tap_specimen *specimen,
                             size_t *builds) {
    const tap_sample sample = sample_of(specimen->cutout);
    tap_build build = {final->model, lab->options};
    build.options.override_count = 0;
    build.options.no_fallback = false;
    tap_target *target = NULL;
    tap_outcome outcome = {0};
    TAP_TRY(tap_target_open(&build, &lab->settings, &target));
    tap_status status = tap_target_run(target, &sample, &outcome);
    *builds += outcome.builds;
    status = status ? status : judge(lab, final, &outcome, specimen);
    tap_outcome_release(&outcome);
    tap_target_close(target);
    return status;
}

tap_status tap_specimen_solve(const tap_lab *lab, tap_specimen *specimen) {
    TAP_TRY(
        tap_write_cutout(lab->model, specimen->cutout, NULL, &specimen->arena, &specimen->file));
    loaded draft = {0};
    tap_status status = load(specimen->file, &draft);
    status = status ? status : ask_reference(&draft, specimen);
    unload(&draft);
    return status;
}

tap_status tap_specimen_try(const tap_lab *lab, tap_specimen *specimen, size_t *builds) {
    // Only a run tells the outputs' types and shapes, which a valid model must declare.
    TAP_TRY(tap_specimen_solve(lab, specimen));
    TAP_TRY(tap_write_cutout(lab->model, specimen->cutout, &specimen->right.outputs,
                             &specimen->arena, &specimen->file));
    loaded final = {0};
    tap_status status = load(specimen->file, &final);
    status = status ? status : ask_target(lab, &final, specimen, builds);
    unload(&final);
    return status;
}

void tap_specimen_release(tap_specimen *specimen) {
    tap_answers_release(&specimen->right);
    tap_arena_release(&specimen->arena);
}
