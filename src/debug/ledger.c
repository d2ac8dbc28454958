#include "debug/ledger.h"

#include <math.h>

#include "base/half.h"
#include "debug/diagnosis/suspects.h"
#include "debug/score.h"

typedef struct tap_tally {
    tap_layer_error error;
    tap_finding sums;
    double worst_own;
    size_t index;
} tally;

static tap_status find_tally(tap_ledger *ledger, const tap_lab *lab, const tap_record *record,
                             tally **found) {
    *found = tap_map_get_name(&ledger->by_name, record->name);
    if (*found) {
        return NULL;
    }
    tally *t = *found = TAP_NEW(&ledger->arena, tally, 1);
    TAP_CHECK_ALLOC(t);
    *t = (tally){{record->name, record->layer}, .index = ledger->tally_count};
    TAP_TRY(tap_arena_keep(lab->arena, &t->error.tensor));
    TAP_TRY(tap_keep_layer(lab->arena, &t->error.layer));
    TAP_APPEND(&ledger->arena, ledger->tallies, ledger->tally_count, t);
    return tap_map_put_name(&ledger->by_name, &ledger->arena, t->error.tensor, t);
}

static tap_status add_finding(tap_ledger *ledger, const tap_lab *lab, const tap_finding *finding,
                              size_t sample) {
    tally *t = NULL;
    TAP_TRY(find_tally(ledger, lab, finding->record, &t));
    tap_metrics_merge(&t->sums.accumulated, &finding->accumulated);
    tap_metrics_merge(&t->sums.own, &finding->own);
    tap_metrics_merge(&t->sums.expected, &finding->expected);
    tap_metrics_merge(&t->sums.rounded, &finding->rounded);
    t->sums.is_replayed |= finding->is_replayed;
    t->error.shape = finding->record->tensor.shape;
    t->error.storage = finding->record->tensor.storage;
    t->error.is_anomalous |= tap_is_anomalous(lab, finding, &finding->own);
    if (tap_metrics_relative(&finding->own) > t->worst_own) {
        t->worst_own = tap_metrics_relative(&finding->own);
        t->error.worst_sample = sample;
    }
    return NULL;
}

static tap_status add_outputs(tap_ledger *ledger, const tap_lab *lab, tap_survey *survey,
                              const tap_trace *outputs, double *error) {
    const size_t count = tap_model_output_count(lab->model);
    tap_comparison *now = TAP_NEW(&survey->arena, tap_comparison, count);
    ledger->outputs =
        ledger->outputs ? ledger->outputs : TAP_NEW(lab->arena, tap_output_error, count);
    TAP_CHECK_ALLOC(now && ledger->outputs);
    TAP_TRY(tap_score_outputs(&lab->anatomy, outputs, &survey->right, lab->bound, now, error));
    for (size_t i = 0; i < count; i++) {
        if (!ledger->sample_count || now[i].max_error > ledger->outputs[i].comparison.max_error) {
            const char *name = tap_model_output(lab->model, i)->name;
            ledger->outputs[i] = (tap_output_error){name, survey->sample, now[i]};
        }
    }
    return NULL;
}

tap_status tap_ledger_add(tap_ledger *ledger, const tap_lab *lab, tap_survey *survey,
                          const tap_trace *outputs) {
    double error = 0;
    for (size_t i = 0; i < survey->outcome.taps.count; i++) {
        if (survey->findings[i].reference) {
            TAP_TRY(add_finding(ledger, lab, &survey->findings[i], survey->sample));
        }
    }
    TAP_TRY(add_outputs(ledger, lab, survey, outputs, &error));
    if (error > lab->bound && !(ledger->error > lab->bound)) {
        ledger->first_bad_sample = survey->sample;
    }
    ledger->rounded_error = fmax(ledger->rounded_error, survey->rounded_error);
    const tap_sample *sample = NULL;
    TAP_TRY(tap_samples_read(lab->samples, survey->sample, &sample));
    tap_sample_error entry = {survey->sample, sample->name, error};
    TAP_TRY(tap_arena_keep(lab->arena, &entry.name));
    TAP_APPEND(lab->arena, ledger->samples, ledger->sample_count, entry);
    if (ledger->sample_count == 1 || error > ledger->error) {
        ledger->error = error;
        tap_survey_release(&ledger->worst);
        ledger->worst = *survey;
        *survey = (tap_survey){0};
    }
    return NULL;
}

static tap_layer_error sum_up(const tally *t) {
    const tap_finding *sums = &t->sums;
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
static void find_overflows(const tap_ledger *ledger, const tap_lab *lab, tap_report *report) {
    const tap_survey *survey = &ledger->worst;
    for (size_t i = survey->findings ? survey->outcome.taps.count : 0; i-- > 0;) {
        const tap_finding *finding = &survey->findings[i];
        const tally *t = tap_map_get_name(&ledger->by_name, finding->record->name);
        if (!t || finding->fits || finding->record->tensor.storage.dtype != TAP_FLOAT16) {
            continue;
        }
        const double peak = tap_largest_magnitude(&finding->reference->tensor, true);
        if (peak > TAP_LARGEST_HALF) {
            report->first_overflow = (tap_overflow){&report->layers[t->index], peak};
            if (tap_is_anomalous(lab, finding, &finding->own)) {
                report->first_harmful_overflow = report->first_overflow;
            }
        }
    }
}

tap_status tap_ledger_report(const tap_ledger *ledger, const tap_lab *lab, tap_report *report) {
    const tap_outcome *outcome = &ledger->worst.outcome;
    tap_layer_error *layers = TAP_NEW(lab->arena, tap_layer_error, ledger->tally_count);
    TAP_CHECK_ALLOC(layers);
    for (size_t i = 0; i < ledger->tally_count; i++) {
        layers[i] = sum_up(ledger->tallies[i]);
    }
    report->layers = layers;
    report->layer_count = ledger->tally_count;
    report->outputs = ledger->outputs;
    report->output_count = ledger->outputs ? tap_model_output_count(lab->model) : 0;
    report->samples = ledger->samples;
    find_overflows(ledger, lab, report);
    report->bound = report->usual_bound = lab->bound;
    report->error = ledger->error;
    report->rounded_error = ledger->rounded_error;
    report->sample_count = ledger->sample_count;
    report->worst_sample = ledger->worst.sample;
    report->first_bad_sample = ledger->error > lab->bound ? ledger->first_bad_sample : SIZE_MAX;
    report->target = outcome->info;
    if (!report->target.backend) {
        report->target.backend = lab->options.backend ? lab->options.backend : "cpu";
    }
    TAP_TRY(tap_keep_info(lab->arena, &report->target));
    report->fallback_count = 0;
    for (size_t i = 0; outcome->placements && i < tap_model_node_count(lab->model); i++) {
        report->fallback_count += outcome->placements[i].is_fallback;
    }
    return NULL;
}

void tap_ledger_release(tap_ledger *ledger) {
    tap_survey_release(&ledger->worst);
    tap_arena_release(&ledger->arena);
    *ledger = (tap_ledger){0};
}
