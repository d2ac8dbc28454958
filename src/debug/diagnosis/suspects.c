#include "debug/diagnosis/suspects.h"

#include <math.h>

#include "debug/replay/score.h"
#include "debug/verdict.h"
#include "ops/quantized/linear.h"
#include "tensor/parts.h"

// Each candidate costs a copy of its tensor and a run on the host, so each round tries only this
// many.
enum { MOST_CANDIDATES = 48 };
// To count as amplifying error, a layer must multiply its input's error by the first of these, and
// its own error must reach the second.
#define AMPLIFICATION 30.0
#define AMPLIFIED_ERROR 0.05
// A layer is not judged if an input already has more accumulated error than this.
#define SOUND_ERROR 0.5

// The CPU gives a quantised layer's results as the floats that they stand for.
static double step_of(const tap_debug_context *context, const tap_record *record) {
    const tap_value *value = tap_map_get_name(&context->graph_index.values, record->name);
    const double own = record->tensor.storage.scale;
    return own != 0 || !value ? own : tap_encoding_of(value->producer).scale;
}

bool tap_is_anomalous(const tap_debug_context *context, const tap_layer_metrics *measured,
                      const tap_metrics *own) {
    const tap_tensor *tensor = &measured->record->tensor;
    if (own->mismatched) {
        return true;
    }
    const tap_value *value = tap_map_get_name(&context->graph_index.values, measured->record->name);
    double step = step_of(context, measured->record);
    if (!tap_dtype_is_float(tensor->dtype)) {
        if (!value || !tap_is_quantize(value->producer)) {
            return own->largest_error > 0;
        }
        step = 1;
    }
    // The quantised ops of a healthy HTP are off by a step or two, but seldom.
    return (tap_metrics_relative(own) > context->threshold && tap_metrics_rms(own) > 0.8 * step) ||
           (tap_metrics_max_error(own) > 2 * context->threshold && own->largest_error > 3.5 * step);
}

typedef struct search {
    const tap_debug_context *context;
    tap_sample_analysis *analysis;
    bool looks_at_parts;
    tap_suspects candidates;
} search;

// The worst accumulated error among a layer's inputs.
static double given_error(const search *s, const tap_layer_nodes *layer_nodes) {
    double worst = 0;
    for (size_t i = 0; i < layer_nodes->input_count; i++) {
        const tap_layer_metrics *input =
            tap_analysis_find(s->analysis, layer_nodes->inputs[i]->name);
        worst = fmax(worst, input ? tap_metrics_relative(&input->accumulated) : 0);
    }
    return worst;
}

static bool quantizes_products(const search *s) {
    return s->analysis->outcome.info.weights || s->context->rounds_activations;
}

// Rounding to a few bits is what the user asked for; only a far larger loss points at one layer.
static bool loses_to_rounding(const search *s, const tap_layer_metrics *measured,
                              const tap_metrics *total) {
    const tap_dtype weights = s->analysis->outcome.info.weights;
    const double usual = weights == TAP_INT4 ? 0.3 : quantizes_products(s) ? 0.03 : 0;
    return tap_is_anomalous(s->context, measured, total) && tap_metrics_relative(total) > usual &&
           total->error_energy > 4 * measured->own.error_energy;
}

// Small channels may be wholly wrong and still add little to a layer's own error.
static tap_status has_wrong_part(const search *s, const tap_layer_metrics *measured,
                                 const tap_tensor *replayed, const tap_tensor *actual, bool *has) {
    tap_part_error worst;
    TAP_TRY(tap_error_by_parts(actual, replayed, true, &worst));
    *has = tap_dtype_is_float(actual->dtype) && !quantizes_products(s) &&
           worst.error > 2 * s->context->threshold &&
           worst.error * worst.scale > 3.5 * step_of(s->context, measured->record);
    return NULL;
}

static tap_status consider(void *user, tap_layer_metrics *measured, const tap_tensor *replayed,
                           const tap_tensor *actual) {
    search *s = user;
    tap_arena *arena = &s->analysis->arena;
    if (s->candidates.count == MOST_CANDIDATES || !measured->reference) {
        return NULL;
    }
    tap_suspect suspect = {measured};
    tap_metrics total = {0};
    tap_metrics_add(&total, actual, replayed, true);
    bool is_anomalous = tap_is_anomalous(s->context, measured, &measured->own);
    if (!is_anomalous && s->looks_at_parts) {
        TAP_TRY(has_wrong_part(s, measured, replayed, actual, &is_anomalous));
    }
    if (!is_anomalous) {
        suspect.sign =
            loses_to_rounding(s, measured, &total) ? TAP_SIGN_ROUNDING : TAP_SIGN_AMPLIFIES;
    }
    const double error = tap_metrics_relative(&measured->accumulated);
    if (suspect.sign == TAP_SIGN_AMPLIFIES && error < AMPLIFIED_ERROR) {
        return NULL;
    }
    TAP_TRY(tap_find_layer_nodes(&s->context->graph_index, &s->analysis->outcome.taps,
                                 measured->record->name, arena, &suspect.layer_nodes));
    const double given = given_error(s, &suspect.layer_nodes);
    if (suspect.sign == TAP_SIGN_AMPLIFIES) {
        const double usual = fmax(given, tap_metrics_relative(&measured->own));
        if (!(error > AMPLIFICATION * usual) || given > s->context->bound) {
            return NULL;
        }
        replayed = &measured->reference->tensor;
    }
    suspect.has_sound_inputs = given <= SOUND_ERROR;
    TAP_TRY(tap_tensor_clone(actual, arena, &suspect.actual));
    TAP_TRY(tap_tensor_clone(replayed, arena, &suspect.right));
    TAP_APPEND(arena, s->candidates.at, s->candidates.count, suspect);
    return NULL;
}

typedef struct injection {
    tap_trace *taps;
    const tap_suspect *suspect;
    tap_arena scratch;
} injection;

static tap_status add_own_error(void *user, const char *name, tap_tensor *tensor) {
    injection *in = user;
    const tap_suspect *suspect = in->suspect;
    if (tap_trace_take(in->taps, name) != suspect->measured->record) {
        return NULL;
    }
    TAP_REQUIRE(tap_shape_equal(&suspect->actual.shape, &tensor->shape) &&
                    tap_shape_equal(&suspect->right.shape, &tensor->shape),
                "its shape is wrong");
    tap_tensor values;
    TAP_TRY(tap_tensor_clone(tensor, &in->scratch, &values));
    const bool is_real = tap_dtype_is_float(values.dtype);
    for (size_t i = 0, count = tap_tensor_count(&values); i < count; i++) {
        const double actual = tap_real_at(&suspect->actual, i);
        const double right = tap_real_at(&suspect->right, i);
        if (actual != right && !tap_is_masked(actual, right)) {
            const bool adds = is_real && isfinite(actual - right);
            tap_set_real(&values, i, adds ? tap_real_at(&values, i) + (actual - right) : actual);
        }
    }
    return tap_tensor_copy(&values, tensor);
}

static tap_status measure_effect(const search *s, tap_suspect *suspect) {
    const tap_debug_context *context = s->context;
    const tap_sample *sample = NULL;
    injection in = {&s->analysis->outcome.taps, suspect};
    tap_expected_outputs answers = {0};
    TAP_TRY(tap_samples_read(context->samples, s->analysis->sample, &sample));
    tap_trace_rewind(in.taps);
    tap_status status = tap_replayer_run(context->exact, sample, add_own_error, &in, &answers);
    if (tap_dismiss(&status, TAP_INVALID)) {
        suspect->effect = INFINITY; // what the model cannot even run on has every effect
    } else if (!status) {
        status = tap_score_outputs(&context->graph_index, &answers.outputs, &s->analysis->right,
                                   context->bound, NULL, &suspect->effect);
    }
    tap_expected_outputs_release(&answers);
    tap_arena_release(&in.scratch);
    return status;
}

static tap_status find(search s, double error, bool stops_at_first, tap_suspects *suspects) {
    const tap_debug_context *context = s.context;
    tap_sample_analysis *analysis = s.analysis;
    TAP_TRY(tap_replay(context, context->exact, analysis, false, consider, &s));
    // A layer matters if its error alone breaks the outputs' bound, or is a large share of an error
    // that does.
    const double enough = fmin(context->bound, error / 2);
    *suspects = (tap_suspects){s.candidates.at, 0};
    for (size_t i = 0; i < s.candidates.count && !(stops_at_first && suspects->count); i++) {
        tap_suspect candidate = s.candidates.at[i];
        if (candidate.has_sound_inputs || !suspects->count) {
            TAP_TRY(measure_effect(&s, &candidate));
        }
        if (candidate.effect >= enough) {
            suspects->at[suspects->count++] = candidate;
        }
    }
    return NULL;
}

tap_status tap_find_suspects(const tap_debug_context *context, tap_sample_analysis *analysis,
                             double error, bool stops_at_first, tap_suspects *suspects) {
    TAP_TRY(find((search){context, analysis}, error, stops_at_first, suspects));
    return suspects->count || tap_is_ordinary(context, analysis, error)
               ? NULL
               : find((search){context, analysis, true}, error, stops_at_first, suspects);
}
