#include <math.h>

#include "debug/report/line_writer.h"
#include "quantizer/evaluation/evaluation.h"
#include "quantizer/job.h"

enum { EMULATED_SAMPLES = 2, ENOUGH_SAMPLES = 16 };

// The NPU rounds in its own way, which may cost this much, and its error does not matter above
// the second figure.
#define EMULATOR_MARGIN_DB 3
#define AMPLE_SNR_DB 40

static tap_status add_note(tap_quantize_job *job, const char *text) {
    const char **notes = (const char **)job->report->notes;
    TAP_CHECK_ALLOC(text);
    TAP_APPEND(job->arena, notes, job->report->note_count, text);
    job->report->notes = notes;
    return NULL;
}

static tap_status fall_short(tap_quantize_job *job, const char *text) {
    TAP_CHECK_ALLOC(text);
    if (job->report->shortfall) {
        return add_note(job, text);
    }
    job->report->shortfall = text;
    return NULL;
}

static const tap_node *first_in_tail(const tap_quantizer *q) {
    for (size_t i = 0; i < q->scheme.node_count; i++) {
        if (q->scheme.nodes[i].role == TAP_ROLE_TAIL) {
            return q->scheme.nodes[i].node;
        }
    }
    return NULL;
}

static tap_status run_file(tap_quantize_job *job, const tap_model *file, tap_options options,
                           size_t count, double *snr_db) {
    const tap_eval_options how = {sizeof how, job->q.model};
    tap_evaluation *found = NULL;
    options.size = sizeof options;
    options.threads = job->options.threads;
    TAP_TRY(tap_evaluate_some(file, &options, job->samples, &how, job->q.held_out.numbers,
                              tap_min_size(count, job->q.held_out.count), &found));
    *snr_db = tap_lowest_snr_db(found);
    // A second run on the NPU would only repeat the note.
    tap_status status =
        found->fallback && count == EMULATED_SAMPLES
            ? add_note(job, tap_arena_format(job->arena,
                                             "on %s, %zu node%s will run on the CPU, such as %s",
                                             job->report->soc, found->fallback_count,
                                             tap_plural(found->fallback_count), found->fallback))
            : NULL;
    tap_evaluation_free(found);
    return status;
}

static tap_status compare_backends(tap_quantize_job *job, const tap_model *file,
                                   const tap_options *npu, size_t count) {
    TAP_TRY(run_file(job, file, (tap_options){0}, count, &job->report->cpu_snr_db));
    return run_file(job, file, *npu, count, &job->report->emulator_snr_db);
}

// A selection may rightly be tipped.
static bool is_npu_worse(const tap_quantize_job *job) {
    const double least = fmin(job->report->cpu_snr_db - EMULATOR_MARGIN_DB, AMPLE_SNR_DB);
    return !(job->report->emulator_snr_db >= least) && !first_in_tail(&job->q);
}

static tap_status check_on_emulator(tap_quantize_job *job, const tap_model *file) {
    tap_quantize_report *report = job->report;
    const tap_options npu = {sizeof npu,
                             "qnn",
                             .soc = report->soc,
                             .qnn_path = job->options.qnn_path,
                             .hide_qnn_output = job->options.hide_qnn_output,
                             .no_check = true};
    tap_status missing = tap_qnn_find(&npu);
    if (missing) {
        tap_status_free(missing);
        return add_note(job,
                        "the file was not tried on the NPU's emulator, which is not installed; "
                        "see 'tensortap doctor'");
    }
    tap_announce(&job->q, "checking the file on the NPU's emulator");
    tap_status failure = compare_backends(job, file, &npu, EMULATED_SAMPLES);
    // Over a few small outputs the two may differ by chance.
    if (!failure && is_npu_worse(job) && job->q.held_out.count > EMULATED_SAMPLES) {
        failure = compare_backends(job, file, &npu, ENOUGH_SAMPLES);
    }
    if (failure) {
        const char *text = tap_arena_format(job->arena, "the NPU cannot run the file: %s",
                                            tap_status_message(failure));
        tap_status_free(failure);
        return fall_short(job, text);
    }
    return is_npu_worse(job) ? fall_short(job, "the NPU is less exact than the CPU; 'tensortap "
                                               "debug --backend qnn' names the layer")
                             : NULL;
}

static tap_status explain_target(tap_quantize_job *job) {
    const tap_quantize_report *report = job->report;
    const bool is_from_weights = report->weights_snr_db < report->snr_db + 3;
    return fall_short(
        job, tap_arena_format(
                 job->arena, "%g dB is out of reach in '%s', so this is the best model. %s",
                 job->q.how.target_snr_db, job->solution.score.tensor,
                 is_from_weights
                     ? "Its 8-bit weights limit it; more samples may help, or a lower --target-snr"
                     : "Its activations limit it, by their steps or by values past the ranges "
                       "seen; more samples may help, or a lower --target-snr"));
}

static tap_status note_limits(tap_quantize_job *job) {
    const tap_quantizer *q = &job->q;
    const tap_node *tail = first_in_tail(q);
    TAP_TRY(
        tail ? add_note(job,
                        tap_arena_format(
                            job->arena,
                            "'%s' and what follows it stay in floats, since it selects or "
                            "joins unlike ranges; the SNR is that of '%s', the worst tensor before",
                            tail->name, job->solution.score.tensor))
             : NULL);
    for (size_t i = 0; i < q->scheme.node_count; i++) {
        const tap_node *node = q->scheme.nodes[i].node;
        if (q->scheme.nodes[i].stays_in_floats) {
            TAP_TRY(add_note(
                job,
                tap_arena_format(
                    job->arena,
                    "some nodes have no fixed-point form, and stay in floats, such as '%s' (%s)",
                    node->name, node->op->name)));
            break;
        }
    }
    return q->fitted.count + q->held_out.count < ENOUGH_SAMPLES
               ? add_note(
                     job,
                     "with so few samples the ranges and the SNR are rough; 32 or more are best")
               : NULL;
}

static tap_status assess(tap_quantize_job *job, const tap_model *file) {
    const tap_quantize_options *how = &job->q.how;
    tap_quantize_report *report = job->report;
    tap_announce(&job->q, "checking the file on the CPU");
    TAP_TRY(run_file(job, file, (tap_options){0}, SIZE_MAX, &report->snr_db));
    report->snr_db = first_in_tail(&job->q) ? job->solution.score.snr_db : report->snr_db;
    const bool has_target = !how->activations && how->max_wide == 0;
    TAP_TRY(has_target && report->snr_db < how->target_snr_db ? explain_target(job) : NULL);
    TAP_TRY(how->max_wide > 0 && report->wide_share > how->max_wide
                ? fall_short(job, "what must stay in floats is already more than --max-wide")
                : NULL);
    TAP_TRY(note_limits(job));
    return job->options.no_check ? NULL : check_on_emulator(job, file);
}

tap_status tap_assess_file(tap_quantize_job *job) {
    tap_model *file = NULL;
    TAP_TRY(tap_model_load_bytes(job->file.data, job->file.size, &file));
    tap_status status = assess(job, file);
    tap_model_free(file);
    return status;
}
