#include "debug/verdict.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// A backend may round more often than the host's rounded run does, and approximates some functions.
#define ROUNDING_ALLOWANCE 16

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

tap_status tap_report_note(const tap_lab *lab, tap_report *report, const char *format, ...) {
    va_list list;
    va_start(list, format);
    const char *note = tap_arena_vformat(lab->arena, format, list);
    va_end(list);
    TAP_CHECK_ALLOC(note);
    const char **notes = (const char **)report->notes;
    TAP_APPEND(lab->arena, notes, report->note_count, note);
    report->notes = notes;
    return NULL;
}

static size_t count_unreplayed(const tap_survey *survey) {
    size_t count = 0;
    for (size_t i = 0; i < survey->outcome.taps.count; i++) {
        count += survey->findings[i].reference && !survey->findings[i].is_replayed;
    }
    return count;
}

static bool quantizes_activations(const tap_survey *survey) {
    for (size_t i = 0; i < survey->outcome.taps.count; i++) {
        const tap_record *record = survey->outcome.taps.records[i];
        if (record->tensor.storage.scale != 0 || strcmp(record->layer.op, "QuantizeLinear") == 0) {
            return true;
        }
    }
    return false;
}

bool tap_is_ordinary(const tap_lab *lab, const tap_survey *survey, double error) {
    if (!isfinite(error) || count_unreplayed(survey) || !survey->outcome.taps.count) {
        return false;
    }
    // The reference quantises too, so no run on the host shows what a step here and there adds up
    // to.
    return quantizes_activations(survey) ||
           error <= fmax(ROUNDING_ALLOWANCE * survey->rounded_error, lab->bound);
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

static tap_status note_harmless_layers(const tap_lab *lab, tap_report *report) {
    enum { MOST_NOTES = 3 };
    for (size_t i = 0, count = 0; i < report->layer_count && count < MOST_NOTES; i++) {
        const tap_layer_error *layer = &report->layers[i];
        if (layer->is_anomalous) {
            count++;
            TAP_TRY(tap_report_note(lab, report,
                                    "'%s' (%s) has an own error of %.1e, but that does not spoil "
                                    "these outputs",
                                    layer->layer.name, layer->layer.op, layer->own));
        }
    }
    return NULL;
}

static const char *reason_for(const tap_lab *lab, const tap_survey *worst, const char *doubt,
                              tap_report *report) {
    report->verdict = TAP_VERDICT_HEALTHY;
    if (report->culprit_count) {
        report->verdict = TAP_VERDICT_FAULTY;
        return tap_arena_format(lab->arena, "%zu layer%s at fault", report->culprit_count,
                                report->culprit_count == 1 ? " is" : "s are");
    }
    if (report->error <= report->bound && !doubt) {
        return "every output is within the bound";
    }
    const bool is_ordinary = !doubt && tap_is_ordinary(lab, worst, report->error);
    if (is_ordinary && !(lab->settings.max_error > 0)) {
        return "no layer is at fault; the error is rounding, which grows smoothly with depth";
    }
    report->verdict = TAP_VERDICT_INCONCLUSIVE;
    if (is_ordinary) {
        return "no layer is at fault, but rounding alone takes the outputs past the bound given";
    }
    if (doubt) {
        return doubt;
    }
    if (count_unreplayed(worst)) {
        return tap_arena_format(lab->arena, "%zu layers could not be replayed",
                                count_unreplayed(worst));
    }
    return "the outputs are further off than rounding explains, yet no one layer accounts for it";
}

tap_status tap_conclude(const tap_lab *lab, const tap_survey *worst, const char *doubt,
                        tap_report *report) {
    put_worst_first((tap_culprit *)report->culprits, report->culprit_count);
    report->reason = reason_for(lab, worst, doubt, report);
    TAP_CHECK_ALLOC(report->reason);
    if (report->fallback_count) {
        TAP_TRY(tap_report_note(lab, report,
                                "%zu nodes ran on the CPU instead, which shows nothing about them "
                                "on the NPU",
                                report->fallback_count));
    }
    return report->verdict == TAP_VERDICT_HEALTHY ? note_harmless_layers(lab, report) : NULL;
}
