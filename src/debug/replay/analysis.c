#include "debug/replay/analysis.h"

#include <math.h>

#include "debug/replay/score.h"

// One run of a replayer.
typedef struct pass {
    const tap_debug_context *context;
    tap_sample_analysis *analysis;
    tap_arena scratch;
    double largest_inside;
    bool jitters;
    uint64_t noise;
    tap_replay_visitor *visit;
    void *user;
} pass;

tap_layer_metrics *tap_analysis_find(const tap_sample_analysis *analysis, const char *name) {
    const tap_record *record = tap_trace_find(&analysis->outcome.taps, name);
    return record ? &analysis->layer_metrics[record->index] : NULL;
}

// The metrics for the target's next tensor of this name, or NULL.
static tap_layer_metrics *take(pass *p, const char *name) {
    tap_arena_reset(&p->scratch);
    const tap_record *record = tap_trace_take(&p->analysis->outcome.taps, name);
    return record ? &p->analysis->layer_metrics[record->index] : NULL;
}

// Gives plain values after a round trip through `storage`.
static tap_status round_like(const tap_tensor *values, const tap_storage *storage, tap_arena *arena,
                             tap_tensor *rounded) {
    if (storage->dtype == values->dtype && storage->scale == 0) {
        *rounded = *values;
        return NULL;
    }
    tap_tensor stored = tap_tensor_plain(values->dtype, &values->shape);
    stored.storage =
        (tap_storage){storage->dtype, .scale = storage->scale, .zero_point = storage->zero_point};
    TAP_TRY(tap_tensor_allocate(&stored, arena));
    if (storage->scale != 0) {
        TAP_TRY(tap_tensor_copy(values, &stored));
    } else {
        // Unlike a copy, this lets an integer wrap.
        tap_copy_view(&values->shape, tap_tensor_view(values), tap_tensor_view(&stored));
    }
    return tap_tensor_clone(&stored, arena, rounded);
}

// A choice between near ties is no error. `scores` holds those that the right answer came from.
static tap_status measure(pass *p, const char *name, const tap_trace *scores, double margin,
                          tap_tensor actual, const tap_tensor *right, tap_metrics *metrics) {
    const tap_node *chooser = tap_find_chooser(&p->context->graph_index, name);
    const tap_record *among = chooser ? tap_trace_find(scores, chooser->inputs[0]->name) : NULL;
    if (among) {
        tap_tensor values;
        TAP_TRY(tap_record_values(among, &p->scratch, &values));
        TAP_TRY(tap_excuse_ties(chooser, &values, right, margin, &p->scratch, &actual));
    }
    tap_metrics_add(metrics, &actual, right, true);
    return NULL;
}

static tap_status on_reference(void *user, const char *name, tap_tensor *tensor) {
    pass *p = user;
    tap_layer_metrics *measured = take(p, name);
    if (!measured) {
        return NULL;
    }
    tap_trace *kept = &p->analysis->reference;
    TAP_TRY(tap_trace_add(kept, &(tap_event){name, false, tensor, {.backend = "reference"}}));
    measured->reference = kept->records[kept->count - 1];
    tap_tensor actual;
    tap_tensor rounded;
    tap_metrics loss = {0};
    TAP_TRY(tap_record_values(measured->record, &p->scratch, &actual));
    TAP_TRY(round_like(tensor, &measured->record->tensor.storage, &p->scratch, &rounded));
    tap_metrics_add(&loss, &rounded, tensor, true);
    measured->fits = tap_metrics_relative(&loss) <= p->context->threshold / 8;
    return measure(p, name, &p->analysis->right.scores, 2 * p->context->bound, actual, tensor,
                   &measured->accumulated);
}

static tap_status jitter(pass *p, const tap_storage *storage, tap_tensor *values) {
    const tap_tensor given = *values;
    TAP_TRY(tap_tensor_clone(&given, &p->scratch, values));
    const size_t count = tap_dtype_is_float(values->dtype) ? tap_tensor_count(values) : 0;
    for (size_t i = 0; i < count; i++) {
        const double value = tap_real_at(values, i);
        const double half_step = storage->scale != 0             ? storage->scale / 2
                                 : storage->dtype == TAP_FLOAT16 ? value * 0x1p-11
                                                                 : value * 0x1p-24;
        p->noise = tap_hash(&p->noise, sizeof p->noise);
        tap_set_real(values, i, value + (p->noise & 1 ? half_step : -half_step));
    }
    return NULL;
}

static tap_status on_replay(void *user, const char *name, tap_tensor *tensor) {
    pass *p = user;
    tap_layer_metrics *measured = take(p, name);
    if (!measured) {
        if (tap_dtype_is_float(tensor->dtype)) {
            p->largest_inside = fmax(p->largest_inside, tap_largest_magnitude(tensor, true));
        }
        return NULL;
    }
    tap_tensor actual;
    tap_tensor replayed;
    measured->largest_inside = p->largest_inside;
    p->largest_inside = 0;
    TAP_TRY(tap_record_values(measured->record, &p->scratch, &actual));
    TAP_TRY(tap_tensor_as_plain(tensor, &p->scratch, &replayed));
    TAP_TRY(p->visit(p->user, measured, &replayed, &actual));
    if (!tap_shape_equal(&actual.shape, &tensor->shape)) {
        return NULL;
    }
    if (p->jitters) {
        TAP_TRY(jitter(p, &measured->record->tensor.storage, &actual));
    }
    return tap_tensor_copy(&actual, tensor);
}

// A bad value from the target, such as an index out of range, may stop a replay. The later layers
// are then left unmeasured.
static tap_status run_pass(pass *p, tap_replayer *replayer, tap_hook *hook,
                           tap_expected_outputs *answers) {
    const tap_sample *sample = NULL;
    TAP_TRY(tap_samples_read(p->context->samples, p->analysis->sample, &sample));
    tap_trace_rewind(&p->analysis->outcome.taps);
    tap_status status = tap_replayer_run(replayer, sample, hook, p, answers);
    tap_arena_release(&p->scratch);
    if (hook != on_reference) {
        tap_dismiss(&status, TAP_INVALID);
    }
    return status;
}

tap_status tap_replay(const tap_debug_context *context, tap_replayer *replayer,
                      tap_sample_analysis *analysis, bool jitters, tap_replay_visitor *visit,
                      void *user) {
    pass p = {context, analysis, .jitters = jitters, .visit = visit, .user = user};
    return run_pass(&p, replayer, on_replay, NULL);
}

static tap_status measure_own(void *user, tap_layer_metrics *measured, const tap_tensor *replayed,
                              const tap_tensor *actual) {
    pass *p = user;
    const tap_record *record = measured->record;
    tap_tensor rounded;
    tap_arena_reset(&p->scratch);
    TAP_TRY(round_like(replayed, &record->tensor.storage, &p->scratch, &rounded));
    tap_metrics_add(&measured->expected, &rounded, replayed, true);
    // The replay has done the model's own quantising, whose cost is known: a twelfth of a step
    // squared.
    if (tap_dtype_is_float(replayed->dtype)) {
        const double step = record->tensor.storage.scale;
        measured->expected.error_energy += step * step / 12 * (double)measured->expected.count;
    }
    measured->is_replayed = true;
    return measure(p, record->name, &p->analysis->outcome.taps, 0, *actual, replayed,
                   &measured->own);
}

static tap_status on_rounded(void *user, const char *name, tap_tensor *tensor) {
    pass *p = user;
    tap_layer_metrics *measured = take(p, name);
    if (!measured || !measured->reference) {
        return NULL;
    }
    tap_tensor values;
    tap_tensor rounded;
    TAP_TRY(tap_tensor_as_plain(tensor, &p->scratch, &values));
    TAP_TRY(round_like(&values, &measured->record->tensor.storage, &p->scratch, &rounded));
    TAP_TRY(measure(p, name, &p->analysis->right.scores, 2 * p->context->bound, rounded,
                    &measured->reference->tensor, &measured->rounded));
    tap_record_page_out(measured->reference);
    return rounded.data == tensor->data ? NULL : tap_tensor_copy(&rounded, tensor);
}

static tap_status run_rounded(const tap_debug_context *context, tap_sample_analysis *analysis) {
    tap_expected_outputs answers = {0};
    tap_status status =
        run_pass(&(pass){context, analysis}, context->rounded, on_rounded, &answers);
    status = status ? status
                    : tap_score_outputs(&context->graph_index, &answers.outputs, &analysis->right,
                                        context->bound, NULL, &analysis->rounded_error);
    tap_expected_outputs_release(&answers);
    return status;
}

tap_status tap_analyze_sample(tap_debug_context *context, tap_sample_analysis *analysis) {
    const tap_trace *taps = &analysis->outcome.taps;
    TAP_TRY(tap_debug_context_adapt(context, &analysis->outcome));
    analysis->layer_metrics = TAP_NEW(&analysis->arena, tap_layer_metrics, taps->count);
    TAP_CHECK_ALLOC(analysis->layer_metrics);
    for (size_t i = 0; i < taps->count; i++) {
        analysis->layer_metrics[i] = (tap_layer_metrics){taps->records[i], .fits = true};
    }
    TAP_TRY(
        run_pass(&(pass){context, analysis}, context->reference, on_reference, &analysis->right));
    TAP_TRY(tap_score_outputs(&context->graph_index, &analysis->outcome.outputs, &analysis->right,
                              context->bound, NULL, &analysis->error));
    pass measuring = {context, analysis};
    tap_status status =
        tap_replay(context, context->rounded, analysis, false, measure_own, &measuring);
    tap_arena_release(&measuring.scratch);
    return status ? status : run_rounded(context, analysis);
}

void tap_analysis_release(tap_sample_analysis *analysis) {
    tap_outcome_release(&analysis->outcome);
    tap_expected_outputs_release(&analysis->right);
    tap_trace_release(&analysis->reference);
    tap_arena_release(&analysis->arena);
    *analysis = (tap_sample_analysis){0};
}
