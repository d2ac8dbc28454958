#include "debug/replay/summary.h"

#include <math.h>

#include "base/half.h"
#include "debug/diagnosis/suspects.h"
#include "debug/replay/score.h"

typedef struct tap_tally {
    tap_layer_error error;
    tap_layer_metrics sums;
    double worst_own;
    size_t index;
} tally;

static tap_status find_tally(tap_summary *summary, const tap_debug_context *context,
                             const tap_record *record, tally **found) {
    *found = tap_map_get_name(&summary->by_name, record->name);
    if (*found) {
        return NULL;
    }
    tally *t = *found = TAP_NEW(&summary->arena, tally, 1);
    TAP_CHECK_ALLOC(t);
    *t = (tally){{record->name, record->layer}, .index = summary->tally_count};
    TAP_TRY(tap_arena_keep(context->arena, &t->error.tensor));
    TAP_TRY(tap_keep_layer(context->arena, &t->error.layer));
    TAP_APPEND(&summary->arena, summary->tallies, summary->tally_count, t);
    return tap_map_put_name(&summary->by_name, &summary->arena, t->error.tensor, t);
}

static tap_status add_finding(tap_summary *summary, const tap_debug_context *context,
                              const tap_layer_metrics *measured, size_t sample) {
    tally *t = NULL;
    TAP_TRY(find_tally(summary, context, measured->record, &t));
    tap_metrics_merge(&t->sums.accumulated, &measured->accumulated);
    tap_metrics_merge(&t->sums.own, &measured->own);
    tap_metrics_merge(&t->sums.expected, &measured->expected);
    tap_metrics_merge(&t->sums.rounded, &measured->rounded);
    t->sums.is_replayed |= measured->is_replayed;
    t->error.shape = measured->record->tensor.shape;
    t->error.storage = measured->record->tensor.storage;
    t->error.is_anomalous |= tap_is_anomalous(context, measured, &measured->own);
    if (tap_metrics_relative(&measured->own) > t->worst_own) {
        t->worst_own = tap_metrics_relative(&measured->own);
        t->error.worst_sample = sample;
    }
    return NULL;
}

static tap_status add_outputs(tap_summary *summary, const tap_debug_context *context,
                              tap_sample_analysis *analysis, const tap_trace *outputs,
                              double *error) {
    const size_t count = tap_model_output_count(context->model);
    tap_comparison *now = TAP_NEW(&analysis->arena, tap_comparison, count);
    summary->outputs =
        summary->outputs ? summary->outputs : TAP_NEW(context->arena, tap_output_error, count);
    TAP_CHECK_ALLOC(now && summary->outputs);
    TAP_TRY(tap_score_outputs(&context->graph_index, outputs, &analysis->right, context->bound, now,
                              error));
    for (size_t i = 0; i < count; i++) {
        if (!summary->sample_count || now[i].max_error > summary->outputs[i].comparison.max_error) {
            const char *name = tap_model_output(context->model, i)->name;
            summary->outputs[i] = (tap_output_error){name, analysis->sample, now[i]};
        }
    }
    return NULL;
}

tap_status tap_summary_add(tap_summary *summary, const tap_debug_context *context,
                           tap_sample_analysis *analysis, const tap_trace *outputs) {
    double error = 0;
    for (size_t i = 0; i < analysis->outcome.taps.count; i++) {
        if (analysis->layer_metrics[i].reference) {
            TAP_TRY(add_finding(summary, context, &analysis->layer_metrics[i], analysis->sample));
        }
    }
    TAP_TRY(add_outputs(summary, context, analysis, outputs, &error));
    TAP_TRY(tap_tally_tokens(&summary->tokens, context, analysis, outputs));
    if (error > context->bound && !(summary->error > context->bound)) {
        summary->first_bad_sample = analysis->sample;
    }
    summary->rounded_error = fmax(summary->rounded_error, analysis->rounded_error);
    const tap_sample *sample = NULL;
    TAP_TRY(tap_samples_read(context->samples, analysis->sample, &sample));
    tap_sample_error entry = {analysis->sample, sample->name, error};
    TAP_TRY(tap_arena_keep(context->arena, &entry.name));
    TAP_APPEND(context->arena, summary->samples, summary->sample_count, entry);
    if (summary->sample_count == 1 || error > summary->error) {
        summary->error = error;
        tap_analysis_release(&summary->worst);
        summary->worst = *analysis;
        *analysis = (tap_sample_analysis){0};
    }
    return NULL;
}

static tap_layer_error sum_up(const tally *t) {
    const tap_layer_metrics *sums = &t->sums;
    tap_layer_error error = t->error;
    error.accumulated = tap_metrics_relative(&sums->accumulated);
    error.own = sums->is_replayed ? tap_metrics_relative(&sums->own) : NAN;
    error.expected = sums->is_replayed ? tap_metrics_relative(&sums->expected) : NAN;
    error.rounded = tap_metrics_relative(&sums->rounded);
    error.own_steps =
        error.storage.scale != 0 ? tap_metrics_rms(&sums->own) / error.storage.scale : NAN;
    error.max_error = tap_metrics_max_error(&sums->accumulated);
    error.snr_db = tap_metrics_snr_db(&sums->accumulated);
    error.cosine = tap_metrics_cosine(&sums->accumulated);
    error.masked = sums->accumulated.masked;
    error.mismatched = sums->accumulated.mismatched;
    return error;
}

// HTP holds some values past FP16's range, so the first overflow need not be the first to do harm.
static void find_overflows(const tap_summary *summary, const tap_debug_context *context,
                           tap_report *report) {
    const tap_sample_analysis *analysis = &summary->worst;
    for (size_t i = analysis->layer_metrics ? analysis->outcome.taps.count : 0; i-- > 0;) {
        const tap_layer_metrics *measured = &analysis->layer_metrics[i];
        const tally *t = tap_map_get_name(&summary->by_name, measured->record->name);
        if (!t || measured->fits || measured->record->tensor.storage.dtype != TAP_FLOAT16) {
            continue;
        }
        const double peak = tap_largest_magnitude(&measured->reference->tensor, true);
        if (peak > TAP_LARGEST_HALF) {
            report->first_overflow = (tap_overflow){&report->layers[t->index], peak};
            if (tap_is_anomalous(context, measured, &measured->own)) {
                report->first_harmful_overflow = report->first_overflow;
            }
        }
    }
}

static tap_status report_tokens(const tap_summary *summary, tap_arena *arena, tap_report *report) {
    const char *tensor = summary->tokens.first_tensor;
    const tally *t = tensor ? tap_map_get_name(&summary->by_name, tensor) : NULL;
    tap_decoder_report decoder = summary->tokens.report;
    decoder.first_layer = t ? &report->layers[t->index] : NULL;
    report->decoder = tap_arena_copy(arena, &decoder, sizeof decoder);
    TAP_CHECK_ALLOC(report->decoder);
    return NULL;
}

tap_status tap_summary_report(const tap_summary *summary, const tap_debug_context *context,
                              tap_report *report) {
    const tap_outcome *outcome = &summary->worst.outcome;
    tap_layer_error *layers = TAP_NEW(context->arena, tap_layer_error, summary->tally_count);
    TAP_CHECK_ALLOC(layers);
    for (size_t i = 0; i < summary->tally_count; i++) {
        layers[i] = sum_up(summary->tallies[i]);
    }
    report->layers = layers;
    report->layer_count = summary->tally_count;
    report->outputs = summary->outputs;
    report->output_count = summary->outputs ? tap_model_output_count(context->model) : 0;
    report->samples = summary->samples;
    find_overflows(summary, context, report);
    TAP_TRY(summary->tokens.report.output ? report_tokens(summary, context->arena, report) : NULL);
    report->bound = report->usual_bound = context->bound;
    report->error = summary->error;
    report->rounded_error = summary->rounded_error;
    report->sample_count = summary->sample_count;
    report->worst_sample = summary->worst.sample;
    report->first_bad_sample =
        summary->error > context->bound ? summary->first_bad_sample : SIZE_MAX;
    report->target = outcome->info;
    if (!report->target.backend) {
        report->target.backend = context->options.backend ? context->options.backend : "cpu";
    }
    TAP_TRY(tap_keep_info(context->arena, &report->target));
    report->fallback_count = 0;
    for (size_t i = 0; outcome->placements && i < tap_model_node_count(context->model); i++) {
        report->fallback_count += outcome->placements[i].is_fallback;
    }
    return NULL;
}

void tap_summary_release(tap_summary *summary) {
    tap_analysis_release(&summary->worst);
    tap_arena_release(&summary->arena);
    *summary = (tap_summary){0};
}
