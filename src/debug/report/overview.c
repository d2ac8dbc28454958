// A report in a few plain lines, which the terminal and the page both show.

#include <math.h>
#include <string.h>

#include "base/numbers.h"
#include "debug/report/files.h"
#include "debug/report/json.h"
#include "debug/report/line_writer.h"

enum { MOST_NAMES = 4, MOST_CULPRITS = 8 };

static void tell_target(tap_line_writer *n) {
    const tap_session_info *target = &n->report->target;
    const size_t bits = n->report->quantized_bits;
    if (!target->backend) {
        return;
    }
    tap_tell(n, "%s%s%s", target->backend, target->soc ? " for " : "",
             target->soc ? target->soc : "");
    if (bits) {
        tap_tell(n, ", quantised to %zu bits", bits);
    } else if (target->precision) {
        tap_tell(n, ", in %s", tap_dtype_name(target->precision));
    }
    if (target->weights) {
        tap_tell(n, ", with %s weights", tap_dtype_name(target->weights));
    }
    tap_end_line(n, "Target");
}

static void tell_subject(tap_line_writer *n) {
    const tap_report *report = n->report;
    if (report->model) {
        tap_tell(n, "%s", report->model);
        tap_end_line(n, "Model");
    }
    tell_target(n);
    tap_tell(n, "%s%s", report->inputs,
             report->has_random_inputs ? ", which says little about real inputs" : "");
    tap_end_line(n, "Inputs");
}

static void tell_outputs(tap_line_writer *n) {
    const tap_report *report = n->report;
    tap_tell(n, "their error%s is ", report->quantization ? " as a quantised model" : "");
    tap_tell_error(n, report->error);
    if (report->bound > 0) {
        tap_tell(n, ", against a bound of %.1e", report->bound);
    }
    if (report->bound > report->usual_bound) {
        tap_tell(n, ", which allows for rounding");
    }
    if (report->rounded_error > 0 && isfinite(report->rounded_error)) {
        tap_tell(n, "; rounding alone gives %.1e", report->rounded_error);
    }
    tap_end_line(n, "Outputs");
    for (size_t i = 0; i < report->output_count; i++) {
        const tap_comparison *comparison = &report->outputs[i].comparison;
        if (!comparison->passed && comparison->max_error >= report->error) {
            tap_tell(n, "'%s': %s", report->outputs[i].name, comparison->reason.chars);
            tap_end_line(n, "Worst");
            break;
        }
    }
}

static void tell_sample(tap_line_writer *n, const char *before, size_t index) {
    tap_tell(n, "%s sample %zu", before, index);
    for (size_t i = 0; i < n->report->sample_count; i++) {
        const tap_sample_error *sample = &n->report->samples[i];
        if (sample->index == index && strncmp(sample->name, "sample ", strlen("sample ")) != 0) {
            tap_tell(n, " (%s)", sample->name);
        }
    }
}

static void tell_samples(tap_line_writer *n) {
    const tap_report *report = n->report;
    if (report->sample_count > 1) {
        tap_tell(n, "%zu, counted from 0", report->sample_count);
        tell_sample(n, "; the worst is", report->worst_sample);
        if (report->first_bad_sample != SIZE_MAX) {
            tell_sample(n, ", and the first to diverge is", report->first_bad_sample);
        }
        tap_end_line(n, "Samples");
    }
}

static void tell_tokens(tap_line_writer *n, const tap_decoder_report *d) {
    tap_tell(n,
             "the top token is right for %zu of %zu; the KL divergence is %.1e on average, and at "
             "most %.1e",
             d->same_top_count, d->token_count, d->mean_divergence, d->largest_divergence);
    tap_end_line(n, "Tokens");
    if (d->first_token != SIZE_MAX) {
        tap_tell(n, "first at token %zu, counted from 0", d->first_token);
        if (n->report->sample_count > 1) {
            tell_sample(n, ", in", d->first_sample);
        }
        if (d->first_layer) {
            tap_tell(n, "; the first layer that is off for it is '%s' (%s)",
                     d->first_layer->layer.name, d->first_layer->layer.op);
        }
        tap_end_line(n, "Diverges");
    }
}

static void tell_mends(tap_line_writer *n) {
    const tap_mend *mends = n->report->mends;
    const size_t count = n->report->mend_count;
    for (size_t i = 0, lines = 0; i < count; i++) {
        tap_tell(n, "%s'%s'", n->stream ? ", " : "", mends[i].node->name);
        if (i + 1 == count || strcmp(mends[i].reason, mends[i + 1].reason) != 0) {
            tap_tell(n, " moved to the CPU: %s", mends[i].reason);
            tap_end_line(n, lines++ ? "" : "Mended");
        }
    }
}

static void tell_overflow(tap_line_writer *n, const char *before, const tap_overflow *overflow) {
    const tap_layer *layer = &overflow->layer->layer;
    tap_tell(n, "%s '%s' (%s)", before, layer->name, layer->op);
    for (size_t i = 0; i < layer->source_count; i++) {
        if (layer->sources[i]->module && strcmp(layer->sources[i]->name, layer->name) == 0) {
            tap_tell(n, " in %s", layer->sources[i]->module);
        }
    }
    tap_tell(n, ", whose results reach %.3g", overflow->peak);
}

static void tell_overflows(tap_line_writer *n) {
    const tap_overflow *first = &n->report->first_overflow;
    const tap_overflow *harmful = &n->report->first_harmful_overflow;
    if (first->layer && n->report->verdict != TAP_VERDICT_HEALTHY) {
        tell_overflow(n, "the first layer to pass float16's 65504 is", first);
        if (harmful->layer && harmful->layer != first->layer) {
            tell_overflow(n, "; the first to go wrong for that is", harmful);
        }
        tap_end_line(n, "Overflow");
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

static void tell_culprits(tap_line_writer *n) {
    const size_t count = n->report->culprit_count;
    for (size_t c = 0; c < tap_min_size(count, MOST_CULPRITS); c++) {
        const tap_culprit *culprit = &n->report->culprits[c];
        tap_tell(n, "'%s' (%s)", culprit->node->name, culprit->node->op);
        for (size_t i = 0; i < culprit->with_count; i++) {
            tap_tell(n, "%s '%s' (%s)", i ? "," : ", together with", culprit->with[i]->name,
                     culprit->with[i]->op);
        }
        tap_end_line(n, "Culprit");
        if (culprit->node->module) {
            tap_tell(n, "%s", culprit->node->module);
            tap_end_line(n, "Module");
        }
        tap_tell(n, "%s: %s", tap_fault_kind_name(culprit->kind), meaning_of(culprit->kind));
        tap_end_line(n, "Kind");
        tap_tell(n, "%s", culprit->evidence);
        tap_end_line(n, "Evidence");
    }
    if (count > MOST_CULPRITS) {
        tap_tell(n, "%zu more are in " TAP_REPORT_JSON, count - MOST_CULPRITS);
        tap_end_line(n, "Culprits");
    }
}

static void tell_quantization(tap_line_writer *n, const tap_quantization_report *q) {
    tap_tell_snr(n, "SNR against the float model: ", q->total_snr_db);
    tap_tell_snr(n, "; from quantising alone: ", q->quantized_snr_db);
    tap_tell_snr(n, "; from the device alone: ", q->device_snr_db);
    tap_end_line(n, "Quantised");
    tap_tell(n, "%s", q->blame);
    tap_tell_snr(n, " (only activations quantised: ", q->activations_snr_db);
    tap_tell_snr(n, "; only weights: ", q->weights_snr_db);
    tap_tell(n, ")");
    tap_end_line(n, "Blame");
    for (size_t i = 0; i < tap_min_size(q->tensor_count, MOST_NAMES); i++) {
        tap_tell(n, "%s'%s'", i ? ", " : "", q->tensors[i].name);
        tap_tell_snr(n, " at ", q->tensors[i].snr_db);
    }
    tap_end_line(n, "Costliest");
}

static void tell_notes(tap_line_writer *n) {
    const tap_report *report = n->report;
    if (report->taps_change_result) {
        tap_tell(
            n, "tapping the layers changed the target's result, so the layers' figures may not be "
               "those of a plain run");
        tap_end_line(n, "Note");
    }
    if (report->fix && !tap_has_fix_file(report)) {
        tap_tell(
            n,
            "the fix cannot be saved, since a name in it is not UTF-8; rename that in the model");
        tap_end_line(n, "Note");
    }
    if (report->ran_in_process) {
        tap_tell(n,
                 "the target ran in-process, with no worker, so a crash would have ended this run");
        tap_end_line(n, "Note");
    }
    for (size_t i = 0; i < report->note_count; i++) {
        tap_tell(n, "%s", report->notes[i]);
        tap_end_line(n, "Note");
    }
}

tap_status tap_report_describe(const tap_report *report, const char *folder,
                               tap_line_visitor *visit, void *user) {
    tap_line_writer n = {report, visit, user};
    tap_tell(&n, "%s: %s", tap_verdict_name(report->verdict), report->reason);
    tap_end_line(&n, "Verdict");
    tell_subject(&n);
    tell_outputs(&n);
    tell_samples(&n);
    if (report->decoder) {
        tell_tokens(&n, report->decoder);
    }
    tell_mends(&n);
    tell_culprits(&n);
    tell_overflows(&n);
    if (report->quantization) {
        tell_quantization(&n, report->quantization);
    }
    if (report->fix) {
        tap_tell_fix(&n, report->fix);
    }
    tell_notes(&n);
    if (folder) {
        tap_tell_files(&n, folder);
    }
    tap_tell_next_step(&n, folder);
    return n.has_failed ? tap_out_of_memory() : NULL;
}
