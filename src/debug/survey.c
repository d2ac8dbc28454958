#include "debug/survey.h"

#include <math.h>

#include "debug/score.h"

// One run of an oracle.
typedef struct pass {
    const tap_lab *lab;
    tap_survey *survey;
    tap_arena scratch;
    double largest_inside;
    bool jitters;
    uint64_t noise;
    tap_replay_visitor *visit;
    void *user;
} pass;

tap_finding *tap_survey_find(const tap_survey *survey, const char *name) {
    const tap_record *record = tap_trace_find(&survey->outcome.taps, name);
    return record ? &survey->findings[record->index] : NULL;
}

// The finding that the host's next tensor of this name answers to, or NULL.
static tap_finding *take(pass *p, const char *name) {
    tap_arena_reset(&p->scratch);
    const tap_record *record = tap_trace_take(&p->survey->outcome.taps, name);
    return record ? &p->survey->findings[record->index] : NULL;
}

// Gives plain values as they would be after a stay in `storage`.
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
    const tap_node *chooser = tap_find_chooser(&p->lab->anatomy, name);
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
    tap_finding *finding = take(p, name);
    if (!finding) {
        return NULL;
    }
    tap_trace *kept = &p->survey->reference;
    TAP_TRY(tap_trace_add(kept, &(tap_event){name, false, tensor, {.backend = "reference"}}));
    finding->reference = kept->records[kept->count - 1];
    tap_tensor actual;
    tap_tensor rounded;
    tap_metrics loss = {0};
    TAP_TRY(tap_record_values(finding->record, &p->scratch, &actual));
    TAP_TRY(round_like(tensor, &finding->record->tensor.storage, &p->scratch, &rounded));
    tap_metrics_add(&loss, &rounded, tensor, true);
    finding->fits = tap_metrics_relative(&loss) <= p->lab->threshold / 8;
    return measure(p, name, &p->survey->right.scores, 2 * p->lab->bound, actual, tensor,
                   &finding->accumulated);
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
    tap_finding *finding = take(p, name);
    if (!finding) {
        if (tap_dtype_is_float(tensor->dtype)) {
            p->largest_inside = fmax(p->largest_inside, tap_largest_magnitude(tensor, true));
        }
        return NULL;
    }
    tap_tensor actual;
    tap_tensor replayed;
    finding->largest_inside = p->largest_inside;
    p->largest_inside = 0;
    TAP_TRY(tap_record_values(finding->record, &p->scratch, &actual));
    TAP_TRY(tap_tensor_as_plain(tensor, &p->scratch, &replayed));
    TAP_TRY(p->visit(p->user, finding, &replayed, &actual));
    if (!tap_shape_equal(&actual.shape, &tensor->shape)) {
        return NULL;
    }
    if (p->jitters) {
        TAP_TRY(jitter(p, &finding->record->tensor.storage, &actual));
    }
    return tap_tensor_copy(&actual, tensor);
}

// The target's garbage, such as an index out of range, may stop an experiment on the host. The
// layers after that are then left unmeasured.
static tap_status run_pass(pass *p, tap_oracle *oracle, tap_hook *hook, tap_answers *answers) {
    const tap_sample *sample = NULL;
    TAP_TRY(tap_samples_read(p->lab->samples, p->survey->sample, &sample));
    tap_trace_rewind(&p->survey->outcome.taps);
    tap_status status = tap_oracle_run(oracle, sample, hook, p, answers);
    tap_arena_release(&p->scratch);
    if (hook != on_reference) {
        tap_dismiss(&status, TAP_INVALID);
    }
    return status;
}

tap_status tap_replay(const tap_lab *lab, tap_oracle *oracle, tap_survey *survey, bool jitters,
                      tap_replay_visitor *visit, void *user) {
    pass p = {lab, survey, .jitters = jitters, .visit = visit, .user = user};
    return run_pass(&p, oracle, on_replay, NULL);
}

static tap_status measure_own(void *user, tap_finding *finding, const tap_tensor *replayed,
                              const tap_tensor *actual) {
    pass *p = user;
    const tap_record *record = finding->record;
    tap_tensor rounded;
    tap_arena_reset(&p->scratch);
    TAP_TRY(round_like(replayed, &record->tensor.storage, &p->scratch, &rounded));
    tap_metrics_add(&finding->expected, &rounded, replayed, true);
    // The replay has done the model's own quantising, whose cost is known: a twelfth of a step
    // squared.
    if (tap_dtype_is_float(replayed->dtype)) {
        const double step = record->tensor.storage.scale;
        finding->expected.error_energy += step * step / 12 * (double)finding->expected.count;
    }
    finding->is_replayed = true;
    return measure(p, record->name, &p->survey->outcome.taps, 0, *actual, replayed, &finding->own);
}

static tap_status on_rounded(void *user, const char *name, tap_tensor *tensor) {
    pass *p = user;
    tap_finding *finding = take(p, name);
    if (!finding || !finding->reference) {
        return NULL;
    }
    tap_tensor values;
    tap_tensor rounded;
    TAP_TRY(tap_tensor_as_plain(tensor, &p->scratch, &values));
    TAP_TRY(round_like(&values, &finding->record->tensor.storage, &p->scratch, &rounded));
    TAP_TRY(measure(p, name, &p->survey->right.scores, 2 * p->lab->bound, rounded,
                    &finding->reference->tensor, &finding->rounded));
    tap_record_page_out(finding->reference);
    return rounded.data == tensor->data ? NULL : tap_tensor_copy(&rounded, tensor);
}

static tap_status run_rounded(const tap_lab *lab, tap_survey *survey) {
    tap_answers answers = {0};
    tap_status status = run_pass(&(pass){lab, survey}, lab->faithful, on_rounded, &answers);
    status = status ? status
                    : tap_score_outputs(&lab->anatomy, &answers.outputs, &survey->right, lab->bound,
                                        NULL, &survey->rounded_error);
    tap_answers_release(&answers);
    return status;
}

tap_status tap_survey_take(tap_lab *lab, tap_survey *survey) {
    const tap_trace *taps = &survey->outcome.taps;
    TAP_TRY(tap_lab_calibrate(lab, &survey->outcome));
    survey->findings = TAP_NEW(&survey->arena, tap_finding, taps->count);
    TAP_CHECK_ALLOC(survey->findings);
    for (size_t i = 0; i < taps->count; i++) {
        survey->findings[i] = (tap_finding){taps->records[i], .fits = true};
    }
    TAP_TRY(run_pass(&(pass){lab, survey}, lab->reference, on_reference, &survey->right));
    TAP_TRY(tap_score_outputs(&lab->anatomy, &survey->outcome.outputs, &survey->right, lab->bound,
                              NULL, &survey->error));
    pass measuring = {lab, survey};
    tap_status status = tap_replay(lab, lab->faithful, survey, false, measure_own, &measuring);
    tap_arena_release(&measuring.scratch);
    return status ? status : run_rounded(lab, survey);
}

void tap_survey_release(tap_survey *survey) {
    tap_outcome_release(&survey->outcome);
    tap_answers_release(&survey->right);
    tap_trace_release(&survey->reference);
    tap_arena_release(&survey->arena);
    *survey = (tap_survey){0};
}
