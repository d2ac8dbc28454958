#include "debug/quantized/quantization.h"

#include <string.h>

#include "debug/quantized/widening.h"
#include "debug/verdict.h"

// If the model with its quantisation removed scores below this, it does not come from the float
// model.
#define SAME_MODEL_DB 40.0

enum { MOST_CULPRITS = 8 };

typedef struct study {
    tap_model_pair models;
    tap_report *report;
    const tap_sample_analysis *analysis;
    tap_quantization_report *figures;
    tap_treatment *treatments;
    tap_mixed_model bare;       // with nothing quantised
    tap_mixed_model quantized;  // with everything
    size_t sample;              // the one that quantising harms most, on which tensors are ranked
    tap_expected_outputs right; // what `bare` gives for it
    tap_harm *ranking;
    size_t ranked_count;
} study;

static const tap_treatment *treat(study *s, tap_treatment activations, tap_treatment weights) {
    for (size_t i = 0; i < s->models.inventory.count; i++) {
        s->treatments[i] = s->models.inventory.items[i].rounded ? weights : activations;
    }
    return s->treatments;
}

static tap_status measure_alone(study *s, size_t item, tap_treatment how, tap_fidelity *fidelity) {
    tap_mixed_model mixed = {0};
    tap_expected_outputs answers = {0};
    treat(s, TAP_UNQUANTIZED, TAP_UNQUANTIZED);
    s->treatments[item] = how;
    tap_status status = tap_mixed_model_open(&s->models, s->treatments, &mixed);
    status = status ? status : tap_answer_sample(&s->models, mixed.replayer, s->sample, &answers);
    *fidelity = TAP_PERFECT;
    status = status ? status
                    : tap_fidelity_add(fidelity, &answers.outputs, &s->right.outputs, s->sample);
    tap_expected_outputs_release(&answers);
    tap_mixed_model_close(&mixed);
    return status;
}

static tap_status rank(study *s) {
    const tap_inventory *inventory = &s->models.inventory;
    s->ranking = TAP_NEW(&s->models.arena, tap_harm, inventory->count);
    tap_quantized_tensor *tensors =
        TAP_NEW(s->models.context->arena, tap_quantized_tensor, inventory->count);
    TAP_CHECK_ALLOC(s->ranking && tensors);
    tap_debug_announce(s->models.context, "quantising each of %zu tensors alone", inventory->count);
    TAP_TRY(tap_answer_sample(&s->models, s->bare.replayer, s->sample, &s->right));
    for (size_t i = 0; i < inventory->count; i++) {
        if (!inventory->items[i].rounded || inventory->items[i].original) {
            tap_harm *harm = &s->ranking[s->ranked_count++];
            harm->item = i;
            TAP_TRY(measure_alone(s, i, TAP_QUANTIZED, &harm->alone));
        }
    }
    tap_rank_harms(s->ranking, s->ranked_count);
    for (size_t i = 0; i < s->ranked_count; i++) {
        const tap_item *item = &inventory->items[s->ranking[i].item];
        tensors[i] = (tap_quantized_tensor){item->name, item->node, item->rounded != NULL,
                                            s->ranking[i].alone.snr_db};
    }
    s->figures->tensors = tensors;
    s->figures->tensor_count = s->ranked_count;
    return NULL;
}

static const char *describe_weight(tap_arena *arena, const tap_item *item, double snr_db) {
    return tap_arena_format(
        arena,
        "quantising weight '%s' alone, in steps of up to %.3g, leaves the outputs at %.1f dB; %s",
        item->name, item->step, snr_db,
        item->scale_count == 1 ? "it has one scale for all channels, so quantise it per channel"
                               : "give it more bits, or leave it in floats");
}

static tap_status accuse(study *s, const tap_harm *harm, tap_culprit *culprit) {
    tap_arena *arena = s->models.context->arena;
    const tap_item *item = &s->models.inventory.items[harm->item];
    *culprit = (tap_culprit){item->node, .kind = TAP_FAULT_PRECISION, .tensor = item->name,
                             .sample = s->sample, .effect = harm->alone.max_error};
    tap_fidelity clamped = TAP_PERFECT;
    if (!item->rounded && tap_range_needed(item) > 1) {
        TAP_TRY(measure_alone(s, harm->item, TAP_CLAMPED, &clamped));
    }
    // Within 3 dB, clamping makes half of the error or more.
    if (clamped.snr_db < harm->alone.snr_db + 3) {
        culprit->kind = TAP_FAULT_SATURATION;
    }
    culprit->evidence =
        item->rounded
            ? describe_weight(arena, item, harm->alone.snr_db)
            : tap_arena_format(arena,
                               "quantising activation '%s' alone leaves the outputs at %.1f dB; "
                               "its values run from %.3g to %.3g, and its range from %.3g to %.3g "
                               "in steps of %.3g",
                               item->name, harm->alone.snr_db, item->least, item->most,
                               item->pair.low, item->pair.high, item->step);
    TAP_CHECK_ALLOC(culprit->evidence);
    return NULL;
}

// After the report's own culprits, which are the device's.
static tap_status add_culprits(study *s, const bool *is_chosen) {
    tap_report *report = s->report;
    const size_t most = report->culprit_count + MOST_CULPRITS;
    tap_culprit *culprits = TAP_NEW(s->models.context->arena, tap_culprit, most);
    TAP_CHECK_ALLOC(culprits);
    for (size_t i = 0; i < report->culprit_count; i++) {
        culprits[i] = report->culprits[i];
    }
    report->culprits = culprits;
    for (size_t i = 0; i < s->ranked_count && report->culprit_count < most; i++) {
        if (is_chosen[i]) {
            TAP_TRY(accuse(s, &s->ranking[i], &culprits[report->culprit_count++]));
        }
    }
    return NULL;
}

static tap_status add_fix(study *s, tap_widening *widening) {
    const tap_debug_context *context = s->models.context;
    const tap_target_fidelity *result = &widening->result;
    tap_fix *fix = TAP_NEW(context->arena, tap_fix, 1);
    TAP_CHECK_ALLOC(fix);
    TAP_TRY(tap_with_given_overrides(context, context->arena, &widening->overrides));
    // Only a bound that the user gave applies to the float model.
    const double error = context->settings.max_error > 0 ? result->to_original.max_error
                                                         : result->to_other.max_error;
    const bool is_verified = tap_is_acceptable(context, result->to_original) &&
                             tap_excuse_rounding(context, s->analysis, error, s->report);
    *fix = (tap_fix){is_verified, widening->overrides.at, widening->overrides.count,
                     error,       result->partitions,     result->crossing_bytes};
    s->report->fix = fix;
    s->figures->fixed_snr_db = result->to_original.snr_db;
    return NULL;
}

// The overrides that the report has found, without those that the context was given.
static tap_trial trial_with_fix(const study *s) {
    const tap_fix *fix = s->report->fix;
    const size_t given = s->models.context->options.override_count;
    tap_trial trial = {.sample = TAP_EVERY_SAMPLE, .builds = &s->report->search_builds};
    if (fix) {
        trial.overrides =
            (tap_overrides){(tap_override *)fix->overrides + given, fix->override_count - given};
    }
    return trial;
}

static const char *name_spoilt_part(const study *s, tap_fidelity whole) {
    const tap_debug_context *context = s->models.context;
    if (whole.part_peak == 0) {
        return "the outputs are";
    }
    // The two models' outputs match by name or else by place.
    const char *name = tap_model_output(context->settings.float_model, whole.worst_output)->name;
    const tap_port *same_place = tap_model_output(context->model, whole.worst_output);
    for (size_t i = 0; i < tap_model_output_count(context->model); i++) {
        same_place =
            strcmp(tap_model_output(context->model, i)->name, name) == 0 ? NULL : same_place;
    }
    return tap_arena_format(context->arena,
                            "the part of output '%s' whose values reach only %.3g is",
                            same_place ? same_place->name : name, whole.part_peak);
}

static tap_status condemn(study *s, tap_fidelity whole, bool is_explained, const char *cause) {
    tap_report *report = s->report;
    const bool was_faulty = report->verdict == TAP_VERDICT_FAULTY;
    const char *part = name_spoilt_part(s, whole);
    TAP_CHECK_ALLOC(part);
    report->reason = tap_arena_format(
        s->models.context->arena, "%s%s%s at %.1f dB against the float model, and %s",
        was_faulty ? report->reason : "", was_faulty ? "; even on the host, " : "", part,
        whole.snr_db,
        is_explained ? cause : "no tensor that a DequantizeLinear gives accounts for that");
    TAP_CHECK_ALLOC(report->reason);
    if (!is_explained) {
        report->verdict = was_faulty ? TAP_VERDICT_FAULTY : TAP_VERDICT_INCONCLUSIVE;
        return NULL;
    }
    report->verdict = TAP_VERDICT_FAULTY;
    const tap_trial trial = trial_with_fix(s);
    tap_widening widening;
    TAP_TRY(tap_find_widening(&s->models, s->ranking, s->ranked_count, &trial, &widening));
    TAP_TRY(add_culprits(s, widening.is_chosen));
    return add_fix(s, &widening);
}

// Sets `cause` to a clause that says how much quantisation costs the outputs, if it costs any.
static tap_status apportion(study *s, bool is_spoilt, const char **cause) {
    const tap_debug_context *context = s->models.context;
    tap_fidelity activations;
    tap_fidelity weights;
    TAP_TRY(tap_measure_mixed_model(&s->models, treat(s, TAP_QUANTIZED, TAP_UNQUANTIZED),
                                    s->bare.replayer, &activations));
    TAP_TRY(tap_measure_mixed_model(&s->models, treat(s, TAP_UNQUANTIZED, TAP_QUANTIZED),
                                    s->models.original, &weights));
    s->figures->activations_snr_db = activations.snr_db;
    s->figures->weights_snr_db = weights.snr_db;
    const bool spares_activations = tap_is_acceptable(context, activations);
    if (!is_spoilt) {
        s->figures->blame = "neither";
    } else if (spares_activations == tap_is_acceptable(context, weights)) {
        s->figures->blame = "both";
        *cause = "both the quantised weights and the quantised activations are to blame";
    } else if (spares_activations) {
        s->figures->blame = "weights";
        *cause = "the quantised weights are to blame";
    } else {
        s->figures->blame = "activations";
        *cause = "the quantised activations are to blame";
    }
    return NULL;
}

static tap_status measure_device(study *s) {
    tap_trial trial = {.sample = TAP_EVERY_SAMPLE, .builds = &s->report->search_builds};
    tap_target_fidelity result;
    TAP_TRY(
        tap_mixed_model_open(&s->models, treat(s, TAP_QUANTIZED, TAP_QUANTIZED), &s->quantized));
    TAP_TRY(tap_measure_target(&s->models, &trial, s->quantized.replayer, &result));
    s->figures->total_snr_db = result.to_original.snr_db;
    s->figures->device_snr_db = result.to_other.snr_db;
    tap_mixed_model_close(&s->quantized);
    return NULL;
}

// For a fix that cures only the device's faults.
static tap_status measure_fix(study *s) {
    const tap_trial trial = trial_with_fix(s);
    tap_target_fidelity result;
    TAP_TRY(tap_measure_target(&s->models, &trial, NULL, &result));
    s->figures->fixed_snr_db = result.to_original.snr_db;
    return NULL;
}

static tap_status note_limits(const study *s, tap_fidelity bare) {
    const tap_inventory *inventory = &s->models.inventory;
    if (inventory->unmatched_count) {
        TAP_TRY(tap_report_note(s->models.context, s->report,
                                "%zu quantised weights match none of the float model's, so they "
                                "are not ranked",
                                inventory->unmatched_count));
    }
    if (bare.snr_db < SAME_MODEL_DB) {
        TAP_TRY(tap_report_note(s->models.context, s->report,
                                "with every ranked tensor in floats the outputs are still at %.1f "
                                "dB, so the two models differ in some other way; that loss is "
                                "counted with the weights'",
                                bare.snr_db));
    }
    return NULL;
}

static tap_status explain(study *s) {
    const tap_debug_context *context = s->models.context;
    tap_debug_announce(context, "comparing with the float model");
    TAP_TRY(tap_model_pair_open(&s->models));
    s->figures = TAP_NEW(context->arena, tap_quantization_report, 1);
    s->treatments = TAP_NEW(&s->models.arena, tap_treatment, s->models.inventory.count);
    TAP_CHECK_ALLOC(s->figures && s->treatments);
    s->report->quantization = s->figures;
    tap_replayer *original = s->models.original;
    tap_fidelity bare;
    tap_fidelity whole;
    TAP_TRY(tap_measure_mixed_model(&s->models, treat(s, TAP_QUANTIZED, TAP_QUANTIZED), original,
                                    &whole));
    TAP_TRY(tap_measure_mixed_model(&s->models, treat(s, TAP_UNQUANTIZED, TAP_UNQUANTIZED),
                                    original, &bare));
    TAP_TRY(tap_mixed_model_open(&s->models, s->treatments, &s->bare));
    TAP_TRY(note_limits(s, bare));
    s->figures->quantized_snr_db = whole.snr_db;
    s->figures->fixed_snr_db = NAN;
    s->sample = whole.worst_sample;
    const bool is_spoilt = !tap_is_acceptable(context, whole);
    const char *cause = NULL;
    TAP_TRY(apportion(s, is_spoilt, &cause));
    TAP_TRY(measure_device(s));
    TAP_TRY(rank(s));
    if (is_spoilt) {
        return condemn(s, whole, s->ranked_count && tap_is_acceptable(context, bare), cause);
    }
    return s->report->fix ? measure_fix(s) : NULL;
}

tap_status tap_explain_quantization(tap_debug_context *context, const tap_sample_analysis *analysis,
                                    tap_report *report) {
    study s = {{context}, report, analysis};
    tap_status status = explain(&s);
    tap_expected_outputs_release(&s.right);
    tap_mixed_model_close(&s.quantized);
    tap_mixed_model_close(&s.bare);
    tap_model_pair_close(&s.models);
    return status;
}
