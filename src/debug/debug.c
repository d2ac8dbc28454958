// Accumulated error per layer: the reference run is recorded, and each of the target's tensors is
// measured against its namesake as it appears.

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "debug/metrics.h"
#include "debug/recording.h"
#include "tensortap/tools.h"

typedef struct owned_report {
    tap_report report;
    tap_arena arena;
} owned_report;

typedef struct tally {
    tap_layer_error error;
    tap_metrics metrics;
} tally;

typedef struct debugger {
    const tap_model *model;
    owned_report *result;
    tap_session *reference;
    tap_session *target;
    tap_recording recording;
    tap_arena scratch;
    tap_map by_name;
    tally **tallies;
    size_t tally_count;
    tap_output_error *outputs;
} debugger;

static tap_status find_tally(debugger *d, const tap_event *event, tally **found) {
    tap_arena *arena = &d->result->arena;
    *found = tap_map_get_name(&d->by_name, event->name);
    if (*found) {
        return NULL;
    }
    // Names, ops and sources belong to the model or are static; only the list is the plan's.
    tally *t = TAP_NEW(arena, tally, 1);
    TAP_CHECK_ALLOC(t);
    t->error = (tap_layer_error){event->name, event->layer};
    t->error.layer.sources = tap_arena_copy(arena, event->layer.sources,
                                            event->layer.source_count * sizeof(const tap_source *));
    TAP_CHECK_ALLOC(t->error.layer.sources);
    TAP_APPEND(arena, d->tallies, d->tally_count, t);
    *found = t;
    return tap_map_put_name(&d->by_name, arena, event->name, t);
}

static tap_status measure(void *user, const tap_event *event) {
    debugger *d = user;
    const tap_tensor *expected =
        event->is_helper ? NULL : tap_recording_take(&d->recording, event->name);
    if (!expected || !event->layer.source_count) {
        return NULL;
    }
    tally *t = NULL;
    TAP_TRY(find_tally(d, event, &t));
    t->error.shape = event->tensor->shape;
    if (!tap_shape_equal(&expected->shape, &event->tensor->shape)) {
        t->metrics.mismatched += tap_tensor_count(expected) + !tap_tensor_count(expected);
        return NULL;
    }
    tap_tensor actual;
    tap_arena_reset(&d->scratch);
    TAP_TRY(tap_tensor_as_plain(event->tensor, &d->scratch, &actual));
    tap_metrics_add(&t->metrics, &actual, expected, true);
    return NULL;
}

static tap_status compare_outputs(debugger *d, size_t sample) {
    const tap_tolerance tolerance = {.uses_max_error = true,
                                     .max_error = d->result->report.max_error};
    for (size_t i = 0; i < tap_model_output_count(d->model); i++) {
        tap_comparison now;
        TAP_TRY(tap_compare(tap_session_output(d->target, i), tap_session_output(d->reference, i),
                            &tolerance, &now));
        const tap_comparison *worst = &d->outputs[i].comparison;
        const bool is_worse =
            now.passed == worst->passed ? now.max_error > worst->max_error : !now.passed;
        if (sample == 0 || is_worse) {
            d->outputs[i] = (tap_output_error){tap_model_output(d->model, i)->name, sample, now};
        }
    }
    return NULL;
}

static tap_status run_sample(debugger *d, tap_samples *samples, size_t index) {
    const tap_sample *sample = NULL;
    TAP_TRY(tap_samples_read(samples, index, &sample));
    tap_recording_clear(&d->recording);
    TAP_TRY_IN(tap_session_run(d->reference, sample->feeds, sample->feed_count), "%s",
               sample->label);
    TAP_TRY_IN(tap_session_run(d->target, sample->feeds, sample->feed_count), "%s", sample->label);
    return compare_outputs(d, index);
}

static tap_status write_report(debugger *d) {
    tap_report *report = &d->result->report;
    tap_layer_error *layers = TAP_NEW(&d->result->arena, tap_layer_error, d->tally_count);
    TAP_CHECK_ALLOC(layers);
    for (size_t i = 0; i < d->tally_count; i++) {
        const tap_metrics *metrics = &d->tallies[i]->metrics;
        layers[i] = d->tallies[i]->error;
        layers[i].max_error = tap_metrics_max_error(metrics);
        layers[i].snr_db = tap_metrics_snr_db(metrics);
        layers[i].cosine = tap_metrics_cosine(metrics);
        layers[i].masked = metrics->masked;
        layers[i].mismatched = metrics->mismatched;
    }
    report->layers = layers;
    report->layer_count = d->tally_count;
    report->outputs = d->outputs;
    report->output_count = tap_model_output_count(d->model);
    for (size_t i = 0; i < report->output_count; i++) {
        if (!d->outputs[i].comparison.passed) {
            report->verdict = TAP_VERDICT_INCONCLUSIVE;
        }
    }
    for (size_t i = 0; i < tap_model_node_count(d->model); i++) {
        report->fallback_count += tap_session_placement(d->target, i).is_fallback;
    }
    report->target = *tap_session_describe(d->target);
    return NULL;
}

static tap_status debug(debugger *d, const tap_options *given, tap_samples *samples,
                        double max_error) {
    tap_report *report = &d->result->report;
    tap_options options = {.size = sizeof options};
    if (given) {
        TAP_REQUIRE(given->size <= sizeof options, "set the options' size to sizeof(tap_options)");
        memcpy(&options, given, given->size);
        options.size = sizeof options;
    }
    options.observer = (tap_observer){.user = d, .on_tensor = measure};
    TAP_TRY(tap_session_create(d->model, &options, &d->target));
    report->target_builds++;
    const tap_session_info *target = tap_session_describe(d->target);
    report->max_error = target->precision == TAP_FLOAT32 && !target->weights ? 1e-3 : 5e-2;
    report->max_error = max_error >= 0 ? max_error : report->max_error;

    const tap_options plain = {.size = sizeof plain,
                               .backend = "reference",
                               .threads = 1,
                               .observer = tap_recording_observer(&d->recording)};
    TAP_TRY(tap_session_create(d->model, &plain, &d->reference));
    d->outputs = TAP_NEW(&d->result->arena, tap_output_error, tap_model_output_count(d->model));
    TAP_CHECK_ALLOC(d->outputs);
    for (size_t i = 0; i < tap_samples_count(samples); i++) {
        TAP_TRY(run_sample(d, samples, i));
    }
    return write_report(d);
}

tap_status tap_debug(const tap_model *model, const tap_options *options, tap_samples *samples,
                     double max_error, tap_report **report) {
    debugger d = {.model = model, .result = calloc(1, sizeof *d.result)};
    TAP_CHECK_ALLOC(d.result);
    tap_status status = debug(&d, options, samples, max_error);
    tap_session_free(d.target);
    tap_session_free(d.reference);
    tap_recording_clear(&d.recording);
    tap_arena_release(&d.scratch);
    if (status) {
        tap_report_free(&d.result->report);
        return status;
    }
    *report = &d.result->report;
    return NULL;
}

void tap_report_free(tap_report *report) {
    if (report) {
        tap_arena_release(&((owned_report *)report)->arena);
        free(report);
    }
}
