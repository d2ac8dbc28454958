// The debugger's first pass: runs every sample on the target, with and without taps. If the outputs
// are bad, the fault search follows.

#include <math.h>

#include "debug/quantized/coarseness.h"
#include "debug/quantized/fidelity.h"
#include "debug/quantized/float_model.h"
#include "debug/quantized/quantization.h"
#include "debug/replay/score.h"
#include "debug/replay/summary.h"
#include "debug/report/subject.h"
#include "debug/search/emulator.h"
#include "debug/search/faults.h"
#include "debug/verdict.h"
#include "session/backends.h"
#include "session/model.h"

enum { PLAIN, TAPPED, MOST_TARGET_FAILURES = 16 };

typedef struct debug_run {
    tap_debug_context context;
    tap_fault_search fault_search;
    tap_summary summary;
    tap_arena scratch;
    tap_trial trials[2];
    tap_target *targets[2];
    tap_outcome plain;
    tap_sample_analysis analysis;
    bool no_check;   // as the user chose
    bool *is_mended; // by node
    tap_mend *mends;
} debug_run;

// Only the first run without taps uses the self-check, as `run` would. The nodes that it moves
// become overrides in the context, so that every later build has the same placement.
static tap_status pin_mends(debug_run *in, bool *has_news) {
    tap_debug_context *context = &in->context;
    tap_report *report = in->fault_search.report;
    tap_overrides moves = {0};
    for (size_t i = 0; i < tap_model_node_count(context->model); i++) {
        tap_mend mend = {tap_model_node(context->model, i), in->plain.mends[i]};
        if (mend.reason && !in->is_mended[i]) {
            const tap_override move = {TAP_ON_CPU, mend.node->name};
            in->is_mended[i] = true;
            TAP_TRY(tap_arena_keep(context->arena, &mend.reason));
            TAP_APPEND(context->arena, in->mends, report->mend_count, mend);
            TAP_APPEND(context->arena, moves.at, moves.count, move);
        }
    }
    report->mends = in->mends;
    *has_news = moves.count;
    if (moves.count) {
        TAP_TRY(tap_with_given_overrides(context, context->arena, &moves));
        context->options.overrides = moves.at;
        context->options.override_count = moves.count;
    }
    return NULL;
}

static tap_status open_target(debug_run *in, size_t which) {
    tap_trial *trial = &in->trials[which];
    tap_target_close(in->targets[which]);
    in->targets[which] = NULL;
    *trial = (tap_trial){.taps.all_but = which == TAPPED,
                         .builds = &in->fault_search.report->target_builds,
                         .checks_itself = which == PLAIN && !in->no_check};
    TAP_TRY(tap_candidate_overrides(&in->fault_search, SIZE_MAX, &trial->overrides));
    return tap_trial_open(&in->context, trial, &in->scratch, &in->targets[which]);
}

static tap_status check_taps(debug_run *in) {
    const tap_expected_outputs untapped = {in->plain.outputs, in->analysis.right.scores};
    double difference = 0;
    TAP_TRY(tap_score_outputs(&in->context.graph_index, &in->analysis.outcome.outputs, &untapped,
                              in->context.bound, NULL, &difference));
    in->fault_search.report->taps_change_result |= difference > in->context.threshold / 2;
    return NULL;
}

static tap_status look_at(debug_run *in, size_t sample) {
    tap_debug_context *context = &in->context;
    tap_outcome_release(&in->plain);
    tap_analysis_release(&in->analysis);
    in->analysis.sample = sample;
    tap_debug_announce(context, "sample %zu of %zu", sample + 1,
                       tap_samples_count(context->samples));
    TAP_TRY(tap_trial_step(context, &in->trials[PLAIN], in->targets[PLAIN], sample, &in->plain));
    if (in->plain.target_failure) {
        return NULL;
    }
    bool has_new_mends = false;
    TAP_TRY(pin_mends(in, &has_new_mends));
    TAP_TRY(has_new_mends ? open_target(in, TAPPED) : NULL);
    tap_outcome *tapped = &in->analysis.outcome;
    TAP_TRY(tap_trial_step(context, &in->trials[TAPPED], in->targets[TAPPED], sample, tapped));
    if (tapped->target_failure) {
        in->fault_search.doubt = tap_arena_format(
            context->arena, "the target breaks down only when tapped: %s", tapped->target_failure);
        TAP_CHECK_ALLOC(in->fault_search.doubt);
        return NULL;
    }
    TAP_TRY(tap_analyze_sample(context, &in->analysis));
    TAP_TRY(check_taps(in));
    return tap_summary_add(&in->summary, context, &in->analysis, &in->plain.outputs);
}

static void close_targets(debug_run *in) {
    for (size_t i = 0; i < TAP_COUNT_OF(in->targets); i++) {
        tap_target_close(in->targets[i]);
        in->targets[i] = NULL;
    }
}

// Stops at a target failure, and leaves that in `plain`.
static tap_status look_at_all(debug_run *in) {
    tap_summary_release(&in->summary);
    tap_outcome_release(&in->plain);
    TAP_TRY(open_target(in, PLAIN));
    TAP_TRY(open_target(in, TAPPED));
    const size_t count = tap_samples_count(in->context.samples);
    for (size_t i = 0; i < count && !in->plain.target_failure && !in->fault_search.doubt; i++) {
        TAP_TRY(look_at(in, i));
    }
    close_targets(in);
    return NULL;
}

static tap_status open_run(debug_run *in) {
    tap_debug_context *context = &in->context;
    const tap_model *original = context->settings.float_model;
    tap_leases leases;
    tap_status status = tap_onnx_files_lease(&context->model->source.files, &leases);
    tap_end_leases(&leases);
    TAP_TRY(status);
    TAP_TRY(original ? tap_check_float_model(context->model, original) : NULL);
    TAP_TRY(tap_debug_context_open(context));
    TAP_TRY(tap_name_subject(context, &context->options, in->fault_search.report));
    in->no_check = context->options.no_check;
    context->options.no_check = true;
    in->is_mended = TAP_NEW(&in->scratch, bool, tap_model_node_count(context->model));
    TAP_CHECK_ALLOC(in->is_mended);
    return NULL;
}

static tap_status conclude(debug_run *in) {
    tap_debug_context *context = &in->context;
    tap_report *report = in->fault_search.report;
    const tap_sample_analysis *worst = &in->summary.worst;
    const bool may_be_coarse = !in->fault_search.doubt && !report->culprit_count &&
                               context->graph_index.quantized_bits &&
                               !tap_is_ordinary(context, worst, report->error);
    // With a float model, quantization.c explains coarse quantisation instead.
    TAP_TRY(may_be_coarse && !context->settings.float_model
                ? tap_blame_coarse_tensors(context, report)
                : NULL);
    TAP_TRY(tap_conclude(context, worst, in->fault_search.doubt, report));
    TAP_TRY(tap_ask_emulator(context, report));
    return context->settings.float_model ? tap_explain_quantization(context, worst, report) : NULL;
}

static tap_status inquire(debug_run *in) {
    tap_report *report = in->fault_search.report;
    TAP_TRY(open_run(in));
    TAP_TRY(look_at_all(in));
    while (in->plain.target_failure && !in->fault_search.doubt) {
        TAP_TRY(tap_search_target_failure(&in->fault_search, in->analysis.sample,
                                          in->plain.target_failure));
        if (in->fault_search.fault_count == MOST_TARGET_FAILURES) {
            in->fault_search.doubt = "more nodes make the target break down than were looked for";
        }
        TAP_TRY(in->fault_search.doubt ? NULL : look_at_all(in));
    }
    tap_analysis_release(&in->analysis);
    TAP_TRY(tap_summary_report(&in->summary, &in->context, report));
    report->ran_in_process = in->plain.ran_in_process;
    if (in->fault_search.fault_count || !in->summary.sample_count) {
        report->error = INFINITY;
    }
    TAP_TRY(tap_search_faults(&in->fault_search, &in->summary.worst,
                              in->fault_search.doubt ? NAN : in->summary.error));
    return conclude(in);
}

tap_status tap_debug(const tap_model *model, const tap_options *options, tap_samples *samples,
                     const tap_debug_options *settings, tap_report **report) {
    debug_run in = {.context = {model, samples}};
    TAP_TRY(tap_read_options(options, &in.context.options));
    TAP_REQUIRE(!in.context.options.bucket_count,
                "the debugger takes no buckets; give it samples of a bucket's size");
    TAP_TRY(tap_read_debug_options(settings, &in.context.settings));
    TAP_TRY(tap_report_create(&in.fault_search.report, &in.context.arena));
    in.fault_search.context = &in.context;
    tap_status status = inquire(&in);
    close_targets(&in);
    tap_outcome_release(&in.plain);
    tap_analysis_release(&in.analysis);
    tap_summary_release(&in.summary);
    tap_debug_context_close(&in.context);
    tap_arena_release(&in.scratch);
    if (status) {
        tap_report_free(in.fault_search.report);
        return status;
    }
    *report = in.fault_search.report;
    return NULL;
}
