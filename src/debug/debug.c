// The debugger's first look: every sample on the target with and without taps. If the outputs are
// bad, the hunt takes over.

#include <math.h>

#include "debug/hunt.h"
#include "debug/ledger.h"
#include "debug/quantized/coarseness.h"
#include "debug/quantized/fidelity.h"
#include "debug/quantized/float_model.h"
#include "debug/quantized/quantization.h"
#include "debug/report/subject.h"
#include "debug/score.h"
#include "debug/verdict.h"
#include "session/backends.h"
#include "session/model.h"

enum { PLAIN, TAPPED, MOST_BREAKDOWNS = 16 };

typedef struct inquiry {
    tap_lab lab;
    tap_hunt hunt;
    tap_ledger ledger;
    tap_arena scratch;
    tap_trial trials[2];
    tap_target *targets[2];
    tap_outcome plain;
    tap_survey survey;
    bool no_check;   // as the user chose
    bool *is_mended; // by node
    tap_mend *mends;
} inquiry;

// Only the first look without taps checks itself, as `run` would. What that moves becomes one of
// the lab's overrides, so that every other build is of the same target.
static tap_status pin_mends(inquiry *in, bool *has_news) {
    tap_lab *lab = &in->lab;
    tap_report *report = in->hunt.report;
    tap_overrides moves = {0};
    for (size_t i = 0; i < tap_model_node_count(lab->model); i++) {
        tap_mend mend = {tap_model_node(lab->model, i), in->plain.mends[i]};
        if (mend.reason && !in->is_mended[i]) {
            const tap_override move = {TAP_ON_CPU, mend.node->name};
            in->is_mended[i] = true;
            TAP_TRY(tap_arena_keep(lab->arena, &mend.reason));
            TAP_APPEND(lab->arena, in->mends, report->mend_count, mend);
            TAP_APPEND(lab->arena, moves.at, moves.count, move);
        }
    }
    report->mends = in->mends;
    *has_news = moves.count;
    if (moves.count) {
        TAP_TRY(tap_with_given_overrides(lab, lab->arena, &moves));
        lab->options.overrides = moves.at;
        lab->options.override_count = moves.count;
    }
    return NULL;
}

static tap_status open_target(inquiry *in, size_t which) {
    tap_trial *trial = &in->trials[which];
    tap_target_close(in->targets[which]);
    in->targets[which] = NULL;
    *trial = (tap_trial){.taps.all_but = which == TAPPED,
                         .builds = &in->hunt.report->target_builds,
                         .checks_itself = which == PLAIN && !in->no_check};
    TAP_TRY(tap_hunt_overrides(&in->hunt, SIZE_MAX, &trial->overrides));
    return tap_trial_open(&in->lab, trial, &in->scratch, &in->targets[which]);
}

static tap_status check_taps(inquiry *in) {
    const tap_answers untapped = {in->plain.outputs, in->survey.right.scores};
    double difference = 0;
    TAP_TRY(tap_score_outputs(&in->lab.anatomy, &in->survey.outcome.outputs, &untapped,
                              in->lab.bound, NULL, &difference));
    in->hunt.report->taps_change_result |= difference > in->lab.threshold / 2;
    return NULL;
}

static tap_status look_at(inquiry *in, size_t sample) {
    tap_lab *lab = &in->lab;
    tap_outcome_release(&in->plain);
    tap_survey_release(&in->survey);
    in->survey.sample = sample;
    tap_lab_announce(lab, "sample %zu of %zu", sample + 1, tap_samples_count(lab->samples));
    TAP_TRY(tap_trial_step(lab, &in->trials[PLAIN], in->targets[PLAIN], sample, &in->plain));
    if (in->plain.breakdown) {
        return NULL;
    }
    bool has_new_mends = false;
    TAP_TRY(pin_mends(in, &has_new_mends));
    TAP_TRY(has_new_mends ? open_target(in, TAPPED) : NULL);
    tap_outcome *tapped = &in->survey.outcome;
    TAP_TRY(tap_trial_step(lab, &in->trials[TAPPED], in->targets[TAPPED], sample, tapped));
    if (tapped->breakdown) {
        in->hunt.doubt = tap_arena_format(lab->arena, "the target breaks down only when tapped: %s",
                                          tapped->breakdown);
        TAP_CHECK_ALLOC(in->hunt.doubt);
        return NULL;
    }
    TAP_TRY(tap_survey_take(lab, &in->survey));
    TAP_TRY(check_taps(in));
    return tap_ledger_add(&in->ledger, lab, &in->survey, &in->plain.outputs);
}

static void close_targets(inquiry *in) {
    for (size_t i = 0; i < TAP_COUNT_OF(in->targets); i++) {
        tap_target_close(in->targets[i]);
        in->targets[i] = NULL;
    }
}

// Stops at a breakdown, which is then in `plain`.
static tap_status look_at_all(inquiry *in) {
    tap_ledger_release(&in->ledger);
    tap_outcome_release(&in->plain);
    TAP_TRY(open_target(in, PLAIN));
    TAP_TRY(open_target(in, TAPPED));
    const size_t count = tap_samples_count(in->lab.samples);
    for (size_t i = 0; i < count && !in->plain.breakdown && !in->hunt.doubt; i++) {
        TAP_TRY(look_at(in, i));
    }
    close_targets(in);
    return NULL;
}

static tap_status open_inquiry(inquiry *in) {
    tap_lab *lab = &in->lab;
    const tap_model *original = lab->settings.float_model;
    tap_leases leases;
    tap_status status = tap_onnx_files_lease(&lab->model->source.files, &leases);
    tap_end_leases(&leases);
    TAP_TRY(status);
    TAP_TRY(original ? tap_check_float_model(lab->model, original) : NULL);
    TAP_TRY(tap_lab_open(lab));
    TAP_TRY(tap_name_subject(lab, &lab->options, in->hunt.report));
    in->no_check = lab->options.no_check;
    lab->options.no_check = true;
    in->is_mended = TAP_NEW(&in->scratch, bool, tap_model_node_count(lab->model));
    TAP_CHECK_ALLOC(in->is_mended);
    return NULL;
}

static tap_status conclude(inquiry *in) {
    tap_lab *lab = &in->lab;
    tap_report *report = in->hunt.report;
    const tap_survey *worst = &in->ledger.worst;
    const bool may_be_coarse = !in->hunt.doubt && !report->culprit_count &&
                               lab->anatomy.quantized_bits &&
                               !tap_is_ordinary(lab, worst, report->error);
    // The float model gives a better account of coarse steps.
    TAP_TRY(may_be_coarse && !lab->settings.float_model ? tap_blame_coarse_tensors(lab, report)
                                                        : NULL);
    TAP_TRY(tap_conclude(lab, worst, in->hunt.doubt, report));
    return lab->settings.float_model ? tap_explain_quantization(lab, worst, report) : NULL;
}

static tap_status inquire(inquiry *in) {
    tap_report *report = in->hunt.report;
    TAP_TRY(open_inquiry(in));
    TAP_TRY(look_at_all(in));
    while (in->plain.breakdown && !in->hunt.doubt) {
        TAP_TRY(tap_hunt_breakdown(&in->hunt, in->survey.sample, in->plain.breakdown));
        if (in->hunt.fault_count == MOST_BREAKDOWNS) {
            in->hunt.doubt = "more nodes make the target break down than were looked for";
        }
        TAP_TRY(in->hunt.doubt ? NULL : look_at_all(in));
    }
    tap_survey_release(&in->survey);
    TAP_TRY(tap_ledger_report(&in->ledger, &in->lab, report));
    report->ran_in_process = in->plain.ran_in_process;
    if (in->hunt.fault_count || !in->ledger.sample_count) {
        report->error = INFINITY;
    }
    TAP_TRY(tap_hunt_faults(&in->hunt, &in->ledger.worst, in->hunt.doubt ? NAN : in->ledger.error));
    return conclude(in);
}

tap_status tap_debug(const tap_model *model, const tap_options *options, tap_samples *samples,
                     const tap_debug_options *settings, tap_report **report) {
    inquiry in = {.lab = {model, samples}};
    TAP_TRY(tap_read_options(options, &in.lab.options));
    TAP_TRY(tap_read_debug_options(settings, &in.lab.settings));
    TAP_TRY(tap_report_create(&in.hunt.report, &in.lab.arena));
    in.hunt.lab = &in.lab;
    tap_status status = inquire(&in);
    close_targets(&in);
    tap_outcome_release(&in.plain);
    tap_survey_release(&in.survey);
    tap_ledger_release(&in.ledger);
    tap_lab_close(&in.lab);
    tap_arena_release(&in.scratch);
    if (status) {
        tap_report_free(in.hunt.report);
        return status;
    }
    *report = in.hunt.report;
    return NULL;
}
