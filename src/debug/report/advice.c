// The lines that say what to do next.

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "debug/report/command.h"
#include "debug/report/files.h"
#include "debug/report/json.h"
#include "debug/report/line_writer.h"
#include "os/string.h"

// Gives the number of names.
static size_t tell_names(tap_line_writer *n, const tap_fix *fix, tap_override_kind kind,
                         const char *before, const char *after) {
    size_t count = 0;
    for (size_t i = 0; i < fix->override_count; i++) {
        count += fix->overrides[i].kind == kind;
    }
    for (size_t i = 0, told = 0; i < fix->override_count; i++) {
        if (fix->overrides[i].kind == kind) {
            told++;
            const char *joint = told == 1 ? before : told == count ? " and " : ", ";
            tap_tell(n, "%s'%s'%s", joint, fix->overrides[i].name, told == count ? after : "");
        }
    }
    return count;
}

static void tell_overrides(tap_line_writer *n, const tap_fix *fix) {
    size_t told = tell_names(n, fix, TAP_ON_CPU, "run ", " on the CPU");
    told += tell_names(n, fix, TAP_WIDEN, told ? "; keep " : "keep ", " in a wider type");
    for (const tap_override *o = fix->overrides; o < fix->overrides + fix->override_count; o++) {
        if (o->kind == TAP_RESCALE) {
            tap_tell(n, "%sscale '%s' by %g at '%s'", told++ ? "; " : "",
                     o->tensor ? o->tensor : "", o->factor, o->name);
        }
    }
}

// A fix that widens tensors leads away from the quantised model, so only the float one can judge
// it.
static void tell_gain(tap_line_writer *n, const tap_fix *fix) {
    const tap_quantization_report *quantization = n->report->quantization;
    if (quantization && !isnan(quantization->fixed_snr_db)) {
        tap_tell_snr(n, "the SNR against the float model from ", quantization->total_snr_db);
        tap_tell_snr(n, " to ", quantization->fixed_snr_db);
        return;
    }
    tap_tell(n, "the outputs' error from ");
    tap_tell_error(n, n->report->error);
    tap_tell(n, " to ");
    tap_tell_error(n, fix->error);
}

void tap_tell_fix(tap_line_writer *n, const tap_fix *fix) {
    const tap_report *report = n->report;
    tell_overrides(n, fix);
    tap_end_line(n, "Fix");
    if (isnan(fix->error)) {
        tap_tell(n, "not verified: it has not been run on the target");
        tap_end_line(n, "Check");
        return;
    }
    tap_tell(n, "%s: on the target, it takes ", fix->verified ? "verified" : "not enough");
    tell_gain(n, fix);
    tap_end_line(n, "Check");
    tap_tell(n, "%zu partition%s, and %zu bytes cross between backends in a run", fix->partitions,
             tap_plural(fix->partitions), fix->crossing_bytes);
    if (report->target.partitions && isfinite(report->error)) {
        tap_tell(n, " (before: %zu and %zu)", report->target.partitions,
                 report->target.crossing_bytes);
    }
    tap_end_line(n, "Cost");
}

void tap_tell_files(tap_line_writer *n, const char *folder) {
    tap_tell(n, "%s/" TAP_REPORT_PAGE ", and the same in " TAP_REPORT_JSON, folder);
    tap_end_line(n, "Files");
    if (tap_has_fix_file(n->report)) {
        tap_tell(n, "%s/" TAP_FIX_FILE ", for --overrides", folder);
        tap_end_line(n, "");
    }
    if (n->report->reproducer_count) {
        tap_tell(n, "%s/" TAP_REPORT_REPRODUCER ", a small case that fails; see its README.txt",
                 folder);
        tap_end_line(n, "");
    }
}

static void tell_command(tap_line_writer *n, const char *command, const char *flags) {
    tap_tell(n, "tensortap %s %s%s%s", command, n->report->arguments, *flags ? " " : "", flags);
}

void tap_tell_use_of_fix(tap_line_writer *n, const char *folder) {
    if (!folder || !n->report->arguments) {
        return;
    }
    char *path = tap_format("%s/" TAP_FIX_FILE, folder);
    if (!path) {
        n->has_failed = true;
        return;
    }
    // The debugger goes on from a fix that falls short, or that has not been tried.
    tell_command(n, n->report->fix->verified ? "run" : "debug", "--overrides");
    if (n->stream) {
        tap_write_word(n->stream, path);
    }
    free(path);
    tap_end_line(n, "Next");
}

void tap_tell_next_step(tap_line_writer *n, const char *folder) {
    const tap_report *report = n->report;
    if (!report->arguments) {
        return;
    }
    if (report->cure) {
        tell_command(n, "run", report->cure);
    } else if (tap_has_fix_file(report)) {
        tap_tell_use_of_fix(n, folder);
    } else if (report->has_random_inputs) {
        tell_command(n, "debug", "-i YOUR_INPUTS.npz");
    } else if (report->verdict == TAP_VERDICT_INCONCLUSIVE && !report->quantization &&
               report->quantized_bits) {
        tell_command(n, "debug", "--float-model YOUR_FLOAT_MODEL.onnx");
    }
    tap_end_line(n, "Next");
}
