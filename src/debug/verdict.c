#include "debug/verdict.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

// A backend may round more often than the host's rounded run does, and approximates some functions.
#define ROUNDING_ALLOWANCE 16
// An output with more error than these is not healthy, even if rounding explains the error.
#define LARGEST_BOUND 0.25
#define LARGEST_8_BIT_BOUND 0.1
#define LARGEST_16_BIT_BOUND 0.03

typedef struct owned_report {
    tap_report report;
    tap_arena arena;
} owned_report;

tap_status tap_report_create(tap_report **report, tap_arena **arena) {
    owned_report *made = calloc(1, sizeof *made);
    TAP_CHECK_ALLOC(made);
    *report = &made->report;
    *arena = &made->arena;
    return NULL;
}

void tap_report_free(tap_report *report) {
    if (report) {
        tap_arena_release(&((owned_report *)report)->arena);
        free(report);
    }
}

const char *tap_verdict_name(tap_verdict verdict) {
    static const char *const names[] = {"healthy", "faulty", "inconclusive"};
    return (size_t)verdict < TAP_COUNT_OF(names) ? names[verdict] : "unknown";
}

const char *tap_fault_kind_name(tap_fault_kind kind) {
    static const char *const names[] = {"overflow",   "underflow", "saturation",
                                        "precision",  "encoding",  "layout",
                                        "dead-input", "wrong-op",  "crash"};
    return (size_t)kind < TAP_COUNT_OF(names) ? names[kind] : "unknown";
}

tap_status tap_report_note(const tap_debug_context *context, tap_report *report, const char *format,
                           ...) {
    va_list list;
    va_start(list, format);
    const char *note = tap_arena_vformat(context->arena, format, list);
    va_end(list);
    TAP_CHECK_ALLOC(note);
    const char **notes = (const char **)report->notes;
    TAP_APPEND(context->arena, notes, report->note_count, note);
    report->notes = notes;
    return NULL;
}

static size_t count_unreplayed(const tap_sample_analysis *analysis) {
    size_t count = 0;
    for (size_t i = 0; i < analysis->outcome.taps.count; i++) {
        count += analysis->layer_metrics[i].reference && !analysis->layer_metrics[i].is_replayed;
    }
    return count;
}

// The error that rounding excuses. For a quantised model this is an estimate: the reference
// quantises too, so no run on the host shows what off-by-one codes add up to.
static double rounding_bound(const tap_debug_context *context,
                             const tap_sample_analysis *analysis) {
    const size_t bits = context->graph_index.quantized_bits;
    const double allowed = bits > 8 ? LARGEST_16_BIT_BOUND : bits ? LARGEST_8_BIT_BOUND : 0;
    return fmax(fmax(allowed, fmin(ROUNDING_ALLOWANCE * analysis->rounded_error, LARGEST_BOUND)),
                context->bound);
}

bool tap_is_ordinary(const tap_debug_context *context, const tap_sample_analysis *analysis,
                     double error) {
    return !count_unreplayed(analysis) && analysis->outcome.taps.count &&
           error <= rounding_bound(context, analysis);
}

bool tap_excuse_rounding(const tap_debug_context *context, const tap_sample_analysis *analysis,
                         double error, tap_report *report) {
    if (error <= report->bound) {
        return true;
    }
    if (context->settings.max_error > 0 || !tap_is_ordinary(context, analysis, error)) {
        return false;
    }
    // Raises the bound no further than needed, to a figure that is short to print.
    const double unit = pow(10, floor(log10(error)));
    report->bound = fmin((floor(error / unit) + 1) * unit, rounding_bound(context, analysis));
    tap_comparison *passed = &(tap_comparison){true};
    for (size_t i = 0; i < report->output_count; i++) {
        tap_comparison *comparison = (tap_comparison *)&report->outputs[i].comparison;
        passed->max_error = comparison->max_error;
        *comparison = comparison->max_error <= report->bound ? *passed : *comparison;
    }
    report->first_bad_sample = SIZE_MAX;
    for (size_t i = report->sample_count; i-- > 0;) {
        const tap_sample_error *sample = &report->samples[i];
        report->first_bad_sample =
            sample->error > report->bound ? sample->index : report->first_bad_sample;
    }
    return true;
}

static void put_worst_first(tap_culprit *culprits, size_t count) {
    for (size_t i = 1; i < count; i++) {
        const tap_culprit moved = culprits[i];
        size_t at = i;
        for (; at > 0 && culprits[at - 1].effect < moved.effect; at--) {
            culprits[at] = culprits[at - 1];
        }
        culprits[at] = moved;
    }
}

static tap_status note_harmless_layers(const tap_debug_context *context, tap_report *report) {
    enum { MOST_NOTES = 3 };
    for (size_t i = 0, count = 0; i < report->layer_count && count < MOST_NOTES; i++) {
        const tap_layer_error *layer = &report->layers[i];
        if (layer->is_anomalous) {
            count++;
            TAP_TRY(tap_report_note(context, report,
                                    "'%s' (%s) has an own error of %.1e, but that does not spoil "
                                    "these outputs",
                                    layer->layer.name, layer->layer.op, layer->own));
        }
    }
    return NULL;
}

static const char *count_culprits(const tap_debug_context *context, const tap_report *report) {
    const size_t count = report->culprit_count;
    const char *reason = tap_arena_format(context->arena, "%zu layer%s at fault", count,
                                          count == 1 ? " is" : "s are");
    size_t moved = 0;
    for (size_t i = 0; report->fix && i < report->fix->override_count; i++) {
        moved += report->fix->overrides[i].kind == TAP_ON_CPU;
    }
    return reason && moved > count
               ? tap_arena_format(context->arena, "%s, and the fix moves %zu nodes to the CPU",
                                  reason, moved)
               : reason;
}

static const char *reason_for(const tap_debug_context *context, const tap_sample_analysis *worst,
                              const char *doubt, tap_report *report) {
    report->verdict = TAP_VERDICT_HEALTHY;
    if (report->culprit_count) {
        report->verdict = TAP_VERDICT_FAULTY;
        return count_culprits(context, report);
    }
    if (report->error <= report->bound && !doubt) {
        return report->mend_count ? "every output is within the bound, once the self-check has "
                                    "moved nodes to the CPU"
                                  : "every output is within the bound";
    }
    if (!doubt && tap_excuse_rounding(context, worst, report->error, report)) {
        return "no layer is at fault; the error is rounding, which grows smoothly with depth";
    }
    report->verdict = TAP_VERDICT_INCONCLUSIVE;
    if (!doubt && tap_is_ordinary(context, worst, report->error)) {
        return "no layer is at fault, but rounding alone takes the outputs past the bound given";
    }
    if (doubt) {
        return doubt;
    }
    if (count_unreplayed(worst)) {
        return tap_arena_format(context->arena, "%zu layers could not be replayed",
                                count_unreplayed(worst));
    }
    if (context->graph_index.quantized_bits) {
        return "no layer differs from its replay, but the quantisation steps are so coarse that "
               "rounding the other way here and there takes the outputs past the bound";
    }
    if (isfinite(report->error) && report->error <= ROUNDING_ALLOWANCE * worst->rounded_error) {
        return "no one layer is at fault, but rounding alone spoils the outputs; use more bits";
    }
    return "the outputs are further off than rounding explains, yet no one layer accounts for it";
}

tap_status tap_conclude(const tap_debug_context *context, const tap_sample_analysis *worst,
                        const char *doubt, tap_report *report) {
    put_worst_first((tap_culprit *)report->culprits, report->culprit_count);
    report->reason = reason_for(context, worst, doubt, report);
    TAP_CHECK_ALLOC(report->reason);
    if (report->fallback_count) {
        TAP_TRY(tap_report_note(context, report,
                                "%zu nodes ran on the CPU instead, which shows nothing about them "
                                "on the NPU",
                                report->fallback_count));
    }
    return report->verdict == TAP_VERDICT_HEALTHY ? note_harmless_layers(context, report) : NULL;
}
