// A report in a few plain lines, which the terminal and the page both show.

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "base/status.h"
#include "debug/report/files.h"
#include "debug/report/json.h"

enum { MOST_NAMES = 4, MOST_CULPRITS = 8 };

// Builds one line at a time. Running out of memory is remembered, and reported at the end.
typedef struct narrator {
    const tap_report *report;
    tap_line_visitor *visit;
    void *user;
    char *line;
    bool has_failed;
} narrator;

TAP_PRINTF(2) static void add(narrator *n, const char *format, ...) {
    char *more = NULL;
    char *joined = NULL;
    va_list list;
    va_start(list, format);
    const bool is_formatted = vasprintf(&more, format, list) >= 0;
    va_end(list);
    const bool is_joined =
        is_formatted && asprintf(&joined, "%s%s", n->line ? n->line : "", more) >= 0;
    free(is_formatted ? more : NULL);
    free(n->line);
    n->line = is_joined ? joined : NULL;
    n->has_failed |= !is_joined;
}

static void end_line(narrator *n, const char *label) {
    if (n->line && !n->has_failed) {
        n->visit(n->user, label, n->line);
    }
    free(n->line);
    n->line = NULL;
}

static const char *plural(size_t count) {
    return count == 1 ? "" : "s";
}

static void add_error(narrator *n, double error) {
    if (isfinite(error)) {
        add(n, error == 0 ? "%g" : "%.1e", error);
    } else {
        add(n, "%s", isnan(error) ? "unknown" : "unbounded");
    }
}

static void add_ellipsis(narrator *n, size_t shown, size_t count) {
    if (count > shown) {
        add(n, " and %zu more", count - shown);
    }
}

static void tell_verdict(narrator *n) {
    const tap_report *report = n->report;
    const tap_session_info *target = &report->target;
    add(n, "%s: %s", tap_verdict_name(report->verdict), report->reason);
    end_line(n, "Verdict");
    if (target->backend) {
        add(n, "%s", target->backend);
        add(n, "%s%s", target->soc ? " for " : "", target->soc ? target->soc : "");
        if (target->precision) {
            add(n, ", in %s", tap_dtype_name(target->precision));
        }
        if (target->weights) {
            add(n, ", with %s weights", tap_dtype_name(target->weights));
        }
        end_line(n, "Target");
    }
    add(n, "their error is ");
    add_error(n, report->error);
    if (report->bound > 0) {
        add(n, ", against a bound of %.1e", report->bound);
    }
    if (report->rounded_error > 0 && isfinite(report->rounded_error)) {
        add(n, "; rounding alone gives %.1e", report->rounded_error);
    }
    end_line(n, "Outputs");
}

static void tell_samples(narrator *n) {
    const tap_report *report = n->report;
    if (report->sample_count > 1) {
        add(n, "%zu, counted from 0; the worst is sample %zu", report->sample_count,
            report->worst_sample);
        if (report->first_bad_sample != SIZE_MAX) {
            add(n, ", and the first to diverge is sample %zu", report->first_bad_sample);
        }
        end_line(n, "Samples");
    }
}

static const char *meaning_of(tap_fault_kind kind) {
    static const char *const meanings[] = {
        [TAP_FAULT_OVERFLOW] = "a value, perhaps inside the op, is too large for its type",
        [TAP_FAULT_UNDERFLOW] = "a value, perhaps inside the op, is too small for its type",
        [TAP_FAULT_SATURATION] = "values are clipped at the ends of a range",
        [TAP_FAULT_PRECISION] = "the step is too coarse, or the op magnifies rounding",
        [TAP_FAULT_ENCODING] = "the values have a gain or a shift",
        [TAP_FAULT_LAYOUT] = "the right values are in another order",
        [TAP_FAULT_DEAD_INPUT] = "the output does not depend on the input",
        [TAP_FAULT_WRONG_OP] = "the backend's op differs from ONNX's",
        [TAP_FAULT_CRASH] = "the backend crashes, hangs or fails",
    };
    return (size_t)kind < TAP_COUNT_OF(meanings) ? meanings[kind] : "unknown";
}

static void tell_culprits(narrator *n) {
    const size_t count = n->report->culprit_count;
    for (size_t c = 0; c < tap_min_size(count, MOST_CULPRITS); c++) {
        const tap_culprit *culprit = &n->report->culprits[c];
        add(n, "'%s' (%s)", culprit->node->name, culprit->node->op);
        for (size_t i = 0; i < tap_min_size(culprit->with_count, MOST_NAMES); i++) {
            add(n, "%s '%s' (%s)", i ? "," : ", together with", culprit->with[i]->name,
                culprit->with[i]->op);
        }
        add_ellipsis(n, MOST_NAMES, culprit->with_count);
        end_line(n, "Culprit");
        add(n, "%s: %s", tap_fault_kind_name(culprit->kind), meaning_of(culprit->kind));
        end_line(n, "Kind");
        add(n, "%s", culprit->evidence);
        end_line(n, "Evidence");
    }
    if (count > MOST_CULPRITS) {
        add(n, "%zu more are in " TAP_REPORT_JSON, count - MOST_CULPRITS);
        end_line(n, "Culprits");
    }
}

static void add_override(narrator *n, const tap_override *override) {
    switch (override->kind) {
    case TAP_ON_CPU:
        add(n, "run '%s' on the CPU", override->name);
        break;
    case TAP_WIDEN:
        add(n, "keep '%s' in a wider type", override->name);
        break;
    case TAP_RESCALE:
        add(n, "scale '%s' by %g at '%s'", override->tensor ? override->tensor : "",
            override->factor, override->name);
        break;
    }
}

static void tell_fix(narrator *n, const tap_fix *fix) {
    const tap_report *report = n->report;
    for (size_t i = 0; i < tap_min_size(fix->override_count, MOST_NAMES); i++) {
        add(n, "%s", i ? ", " : "");
        add_override(n, &fix->overrides[i]);
    }
    add_ellipsis(n, MOST_NAMES, fix->override_count);
    end_line(n, "Fix");
    if (isnan(fix->error)) {
        add(n, "not verified: it has not been run on the target");
        end_line(n, "Check");
        return;
    }
    add(n, "%s: on the target, it takes the outputs' error from ",
        fix->verified ? "verified" : "not enough");
    add_error(n, report->error);
    add(n, " to ");
    add_error(n, fix->error);
    end_line(n, "Check");
    add(n, "%zu partition%s, and %zu bytes cross between backends in a run", fix->partitions,
        plural(fix->partitions), fix->crossing_bytes);
    if (report->target.partitions && isfinite(report->error)) {
        add(n, " (before: %zu and %zu)", report->target.partitions, report->target.crossing_bytes);
    }
    end_line(n, "Cost");
}

static void add_snr(narrator *n, const char *before, double snr_db) {
    if (isfinite(snr_db)) {
        add(n, "%s%.1f dB", before, snr_db);
    } else {
        add(n, "%s%s", before, snr_db > 0 ? "exact" : isnan(snr_db) ? "unknown" : "all noise");
    }
}

static void tell_quantization(narrator *n, const tap_quantization_report *q) {
    add_snr(n, "SNR against the float model: ", q->total_snr_db);
    add_snr(n, "; from quantising alone: ", q->quantized_snr_db);
    add_snr(n, "; from the device alone: ", q->device_snr_db);
    if (!isnan(q->fixed_snr_db)) {
        add_snr(n, "; with the fix: ", q->fixed_snr_db);
    }
    end_line(n, "Quantised");
    add(n, "%s", q->blame);
    add_snr(n, " (only activations quantised: ", q->activations_snr_db);
    add_snr(n, "; only weights: ", q->weights_snr_db);
    add(n, ")");
    end_line(n, "Blame");
    for (size_t i = 0; i < tap_min_size(q->tensor_count, MOST_NAMES); i++) {
        add(n, "%s'%s'", i ? ", " : "", q->tensors[i].name);
        add_snr(n, " at ", q->tensors[i].snr_db);
    }
    end_line(n, "Costliest");
}

static void tell_notes(narrator *n) {
    const tap_report *report = n->report;
    if (report->taps_change_result) {
        add(n, "tapping the layers changed the target's result, so the layers' figures may not be "
               "those of a plain run");
        end_line(n, "Note");
    }
    if (report->fix && !tap_has_fix_file(report)) {
        add(n,
            "the fix cannot be saved, since a name in it is not UTF-8; rename that in the model");
        end_line(n, "Note");
    }
    if (report->ran_in_process) {
        add(n, "the target ran in-process, with no worker, so a crash would have ended this run");
        end_line(n, "Note");
    }
    for (size_t i = 0; i < report->note_count; i++) {
        add(n, "%s", report->notes[i]);
        end_line(n, "Note");
    }
}

static void tell_files(narrator *n, const char *folder) {
    add(n, "%s/" TAP_REPORT_PAGE ", and the same in " TAP_REPORT_JSON, folder);
    end_line(n, "Files");
    if (tap_has_fix_file(n->report)) {
        add(n, "%s/" TAP_FIX_FILE ", for --overrides", folder);
        end_line(n, "");
    }
    if (n->report->reproducer_count) {
        add(n, "%s/" TAP_REPORT_REPRODUCER ", a small case that fails; see its README.txt", folder);
        end_line(n, "");
    }
}

tap_status tap_report_describe(const tap_report *report, const char *folder,
                               tap_line_visitor *visit, void *user) {
    narrator n = {report, visit, user};
    tell_verdict(&n);
    tell_samples(&n);
    tell_culprits(&n);
    if (report->quantization) {
        tell_quantization(&n, report->quantization);
    }
    if (report->fix) {
        tell_fix(&n, report->fix);
    }
    tell_notes(&n);
    if (folder) {
        tell_files(&n, folder);
    }
    return n.has_failed ? tap_out_of_memory() : NULL;
}
