#include "debug/quantized/fidelity.h"

#include "session/edits.h"
#include "tensor/parts.h"

// Wide enough to clip nothing that a calibration could have missed.
#define OPEN_RANGE 4096.0

static tap_status open_replayer(const tap_model_pair *models, const tap_model *model,
                                const tap_graph *graph, tap_replayer **replayer) {
    static const tap_graph_index no_graph_index = {0};
    const tap_replayer_options options = {
        .is_quick = true, .threads = models->context->options.threads, .graph = graph};
    return tap_replayer_open(model, &no_graph_index, &options, replayer);
}

tap_status tap_mixed_model_open(const tap_model_pair *models, const tap_treatment *treatments,
                                tap_mixed_model *mixed) {
    const tap_inventory *inventory = &models->inventory;
    tap_overrides overrides = {0};
    for (size_t i = 0; i < inventory->count; i++) {
        const tap_item *item = &inventory->items[i];
        const bool is_open = treatments[i] == TAP_UNQUANTIZED;
        tap_override widening = {TAP_WIDEN, item->result};
        if (item->rounded) {
            // Even a rounded weight is made a constant, which the tuned kernels need.
            widening.values = is_open && item->original ? item->original : item->rounded;
        } else if (treatments[i] == TAP_QUANTIZED) {
            continue;
        } else if (is_open && !item->ends_at_clip) {
            widening.factor = OPEN_RANGE;
        }
        TAP_APPEND(&mixed->arena, overrides.at, overrides.count, widening);
    }
    tap_edits edits;
    TAP_TRY(tap_edit_graph(inventory->graph, overrides.at, overrides.count, &mixed->arena, &edits));
    return open_replayer(models, models->context->model, edits.graph, &mixed->replayer);
}

void tap_mixed_model_close(tap_mixed_model *mixed) {
    tap_replayer_close(mixed->replayer);
    tap_arena_release(&mixed->arena);
    *mixed = (tap_mixed_model){0};
}

static tap_status note_extremes(void *user, const char *name, tap_tensor *tensor) {
    tap_item *item = tap_map_get_name(user, name);
    for (size_t i = 0, count = item ? tap_tensor_count(tensor) : 0; i < count; i++) {
        const double value = tap_real_at(tensor, i);
        item->least = value < item->least ? value : item->least;
        item->most = value > item->most ? value : item->most;
    }
    return NULL;
}

static tap_status find_extremes(tap_model_pair *models, tap_mixed_model *mixed) {
    const tap_inventory *inventory = &models->inventory;
    tap_treatment *none = TAP_NEW(&models->arena, tap_treatment, inventory->count);
    TAP_CHECK_ALLOC(none);
    TAP_TRY(tap_mixed_model_open(models, none, mixed));
    tap_map by_result = {0};
    for (tap_item *item = inventory->items; item != inventory->items + inventory->count; item++) {
        TAP_TRY(tap_map_put_name(&by_result, &models->arena, item->result, item));
    }
    for (size_t i = 0; i < tap_samples_count(models->context->samples); i++) {
        const tap_sample *sample = NULL;
        TAP_TRY(tap_samples_read(models->context->samples, i, &sample));
        TAP_TRY(tap_replayer_run(mixed->replayer, sample, note_extremes, &by_result, NULL));
    }
    return NULL;
}

tap_status tap_model_pair_open(tap_model_pair *models) {
    const tap_model *original = models->context->settings.float_model;
    TAP_TRY_IN(open_replayer(models, original, NULL, &models->original), "the float model");
    TAP_TRY(tap_take_inventory(models->context, &models->arena, &models->inventory));
    tap_mixed_model mixed = {0};
    tap_status status = find_extremes(models, &mixed);
    tap_mixed_model_close(&mixed);
    return status;
}

void tap_model_pair_close(tap_model_pair *models) {
    tap_replayer_close(models->original);
    tap_arena_release(&models->arena);
}

#define RUINED ((tap_fidelity){-INFINITY, INFINITY})

static void worsen(tap_fidelity *fidelity, tap_fidelity next, size_t sample) {
    const double max_error = fmax(fidelity->max_error, next.max_error);
    next.worst_sample = sample;
    *fidelity = next.snr_db < fidelity->snr_db ? next : *fidelity;
    fidelity->max_error = max_error;
}

static tap_status measure_output(const tap_tensor *actual, const tap_tensor *expected,
                                 tap_fidelity *fidelity) {
    tap_metrics whole = {0};
    tap_metrics_add(&whole, actual, expected, true);
    if (whole.mismatched) {
        return NULL;
    }
    *fidelity = (tap_fidelity){tap_metrics_snr_db(&whole), tap_metrics_max_error(&whole)};
    if (!tap_dtype_is_float(expected->dtype) || actual->dtype != expected->dtype) {
        return NULL;
    }
    tap_part_error worst;
    TAP_TRY(tap_error_by_parts(actual, expected, true, &worst));
    *fidelity = (tap_fidelity){fmin(fidelity->snr_db, worst.snr_db), worst.error,
                               .part_peak = worst.scale < worst.peak / 4 ? worst.scale : 0};
    return NULL;
}

tap_status tap_fidelity_add(tap_fidelity *fidelity, const tap_trace *outputs,
                            const tap_trace *right, size_t sample) {
    bool has_floats = false;
    for (size_t i = 0; i < right->count; i++) {
        has_floats |= tap_dtype_is_float(right->records[i]->tensor.dtype);
    }
    for (size_t i = 0; i < right->count; i++) {
        const tap_record *expected = right->records[i];
        const tap_record *actual = tap_trace_find(outputs, expected->name);
        actual = actual || i >= outputs->count ? actual : outputs->records[i];
        if (has_floats && !tap_dtype_is_float(expected->tensor.dtype)) {
            continue;
        }
        tap_fidelity own = RUINED;
        TAP_TRY(actual ? measure_output(&actual->tensor, &expected->tensor, &own) : NULL);
        own.worst_output = i;
        worsen(fidelity, own, sample);
    }
    return NULL;
}

tap_status tap_answer_sample(const tap_model_pair *models, tap_replayer *replayer, size_t sample,
                             tap_expected_outputs *answers) {
    const tap_sample *inputs = NULL;
    TAP_TRY(tap_samples_read(models->context->samples, sample, &inputs));
    TAP_TRY_IN(tap_replayer_run(replayer, inputs, NULL, NULL, answers), "the %s model",
               replayer == models->original ? "float" : "quantised");
    return NULL;
}

static tap_status add_against(const tap_model_pair *models, const tap_trace *outputs,
                              tap_replayer *right, size_t sample, tap_fidelity *fidelity) {
    tap_expected_outputs answers = {0};
    tap_status status = tap_answer_sample(models, right, sample, &answers);
    status = status ? status : tap_fidelity_add(fidelity, outputs, &answers.outputs, sample);
    tap_expected_outputs_release(&answers);
    return status;
}

tap_status tap_measure_mixed_model(const tap_model_pair *models, const tap_treatment *treatments,
                                   tap_replayer *right, tap_fidelity *fidelity) {
    tap_mixed_model mixed = {0};
    *fidelity = TAP_PERFECT;
    tap_status status = tap_mixed_model_open(models, treatments, &mixed);
    for (size_t i = 0; i < tap_samples_count(models->context->samples) && !status; i++) {
        tap_expected_outputs answers = {0};
        status = tap_answer_sample(models, mixed.replayer, i, &answers);
        status = status ? status : add_against(models, &answers.outputs, right, i, fidelity);
        tap_expected_outputs_release(&answers);
    }
    tap_mixed_model_close(&mixed);
    return status;
}

static tap_status add_outcome(const tap_model_pair *models, const tap_outcome *outcome,
                              tap_replayer *other, size_t sample, tap_target_fidelity *result) {
    if (outcome->target_failure) {
        worsen(&result->to_original, RUINED, sample);
        worsen(&result->to_other, RUINED, sample);
        return NULL;
    }
    result->partitions = outcome->info.partitions;
    result->crossing_bytes = outcome->info.crossing_bytes;
    TAP_TRY(add_against(models, &outcome->outputs, models->original, sample, &result->to_original));
    return other ? add_against(models, &outcome->outputs, other, sample, &result->to_other) : NULL;
}

tap_status tap_measure_target(const tap_model_pair *models, const tap_trial *trial,
                              tap_replayer *other, tap_target_fidelity *result) {
    const tap_debug_context *context = models->context;
    tap_arena scratch = {0};
    tap_target *target = NULL;
    bool is_broken = false;
    *result = (tap_target_fidelity){TAP_PERFECT, TAP_PERFECT};
    tap_status status = tap_trial_open(context, trial, &scratch, &target);
    for (size_t i = 0; i < tap_samples_count(context->samples) && !status && !is_broken; i++) {
        tap_outcome outcome = {0};
        status = tap_trial_step(context, trial, target, i, &outcome);
        status = status ? status : add_outcome(models, &outcome, other, i, result);
        is_broken = outcome.target_failure != NULL;
        tap_outcome_release(&outcome);
    }
    tap_target_close(target);
    tap_arena_release(&scratch);
    return status;
}
