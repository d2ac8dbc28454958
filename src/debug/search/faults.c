// Each round takes a suspect from the latest analysis, moves it to the CPU, and runs the target
// again. Only the earliest suspect is taken at first, since later ones often only propagate its
// error.

#include "debug/search/faults.h"

#include <math.h>

#include "debug/diagnosis/diagnosis.h"
#include "debug/reproducer/reproducer.h"
#include "debug/search/bisect.h"
#include "debug/search/candidate_fix.h"
#include "debug/search/cpu_fault.h"
#include "debug/search/rescaling.h"
#include "debug/verdict.h"

enum { MOST_ROUNDS = 12, MOST_HIDDEN_TAPS = 8, DEEPEST_FIX = 8, MOST_FAULTS_TO_THIN = 12 };

tap_status tap_candidate_overrides(const tap_fault_search *fault_search, size_t left_out,
                                   tap_overrides *overrides) {
    *overrides = (tap_overrides){0};
    for (size_t f = 0; f < fault_search->fault_count; f++) {
        const tap_overrides *candidate_fix = &fault_search->faults[f].candidate_fix;
        for (size_t i = 0; f != left_out && i < candidate_fix->count; i++) {
            const tap_override next = candidate_fix->at[i];
            if (next.kind != TAP_ON_CPU || !tap_moves_name(*overrides, next.name)) {
                TAP_APPEND(fault_search->context->arena, overrides->at, overrides->count, next);
            }
        }
    }
    return NULL;
}

static tap_status plan_trial(const tap_fault_search *fault_search, size_t sample, size_t *builds,
                             tap_trial *trial) {
    *trial = (tap_trial){.sample = sample, .builds = builds};
    return tap_candidate_overrides(fault_search, SIZE_MAX, &trial->overrides);
}

static tap_status verify(const tap_fault_search *fault_search, size_t left_out,
                         tap_trial_result *result) {
    tap_trial trial = {.sample = TAP_EVERY_SAMPLE, .builds = &fault_search->report->target_builds};
    TAP_TRY(tap_candidate_overrides(fault_search, left_out, &trial.overrides));
    tap_debug_announce(fault_search->context, "checking a fix of %zu override%s",
                       trial.overrides.count, trial.overrides.count == 1 ? "" : "s");
    return tap_trial_run(fault_search->context, &trial, result);
}

tap_status tap_search_target_failure(tap_fault_search *fault_search, size_t sample,
                                     const char *target_failure) {
    tap_trial trial;
    tap_fault fault = {
        {.kind = TAP_FAULT_CRASH, .sample = sample, .effect = INFINITY, .tensor = ""}};
    TAP_TRY(plan_trial(fault_search, sample, &fault_search->report->search_builds, &trial));
    TAP_TRY(tap_find_breaking_node(fault_search->context, &trial, &fault.culprit.node));
    if (!fault.culprit.node || tap_moves_node(trial.overrides, fault.culprit.node)) {
        fault_search->doubt =
            tap_arena_format(fault_search->context->arena,
                             "the target breaks down whichever nodes it runs: %s", target_failure);
        TAP_CHECK_ALLOC(fault_search->doubt);
        return NULL;
    }
    fault.culprit.evidence = tap_arena_format(fault_search->context->arena, "%s", target_failure);
    TAP_CHECK_ALLOC(fault.culprit.evidence);
    if (!fault_search->report->reproducer_count) {
        TAP_TRY(tap_make_crash_reproducer(fault_search->context, fault.culprit.node, sample,
                                          fault_search->report));
    }
    TAP_TRY(tap_move_node(fault_search->context, fault.culprit.node, &fault.candidate_fix));
    TAP_APPEND(fault_search->context->arena, fault_search->faults, fault_search->fault_count,
               fault);
    return NULL;
}

static tap_status analyze_again(tap_fault_search *fault_search, size_t sample, size_t *builds,
                                tap_sample_analysis *analysis) {
    tap_trial trial;
    TAP_TRY(plan_trial(fault_search, sample, builds, &trial));
    trial.taps = (tap_taps){true, fault_search->hidden, fault_search->hidden_count};
    tap_analysis_release(analysis);
    tap_debug_announce(fault_search->context, "tapping the layers again");
    TAP_TRY(tap_trial_analyze(fault_search->context, &trial, analysis));
    if (analysis->outcome.target_failure) {
        fault_search->doubt = "the target breaks down only when tapped";
    }
    return NULL;
}

// A tap can stop the backend from fusing two nodes, and so hide a fault in the fused op. This
// removes that tap, which makes the pair one layer.
static tap_status unhide_fault(tap_fault_search *fault_search, tap_sample_analysis *analysis,
                               double error) {
    const double cured = isfinite(error) ? error / 3 : fault_search->context->bound;
    size_t *builds = &fault_search->report->search_builds;
    while (!fault_search->doubt && analysis->error <= cured &&
           fault_search->hidden_count < MOST_HIDDEN_TAPS) {
        tap_trial trial;
        const char *name = NULL;
        fault_search->report->taps_change_result = true;
        TAP_TRY(plan_trial(fault_search, analysis->sample, builds, &trial));
        TAP_TRY(tap_find_curing_tap(fault_search->context, &trial, &analysis->outcome.taps, cured,
                                    &name));
        if (!name) {
            break;
        }
        TAP_APPEND(fault_search->context->arena, fault_search->hidden, fault_search->hidden_count,
                   name);
        TAP_TRY(analyze_again(fault_search, analysis->sample, builds, analysis));
    }
    if (!fault_search->doubt && analysis->error <= cured) {
        fault_search->doubt = "the error goes away whenever the layers are tapped";
    }
    return NULL;
}

// The known fault whose candidate fix did not cure this suspect, or NULL if the suspect is new.
static tap_fault *find_unfinished(const tap_fault_search *fault_search,
                                  const tap_sample_analysis *analysis, const tap_suspect *suspect) {
    const tap_source *node = tap_main_source(suspect->measured->record, &suspect->layer_nodes);
    for (tap_fault *fault = fault_search->faults;
         fault < fault_search->faults + fault_search->fault_count; fault++) {
        bool is_involved = tap_moves_node(fault->candidate_fix, node);
        const bool is_of_range =
            fault->culprit.kind == TAP_FAULT_OVERFLOW || fault->culprit.kind == TAP_FAULT_UNDERFLOW;
        for (size_t i = 0; is_of_range && i < suspect->layer_nodes.input_count; i++) {
            const tap_layer_metrics *input =
                tap_analysis_find(analysis, suspect->layer_nodes.inputs[i]->name);
            is_involved |=
                input &&
                tap_metrics_relative(&input->accumulated) <= fault_search->context->bound &&
                tap_moves_name(fault->candidate_fix, input->record->layer.name);
        }
        if (is_involved) {
            return fault;
        }
    }
    return NULL;
}

static tap_status blame(tap_fault_search *fault_search, tap_sample_analysis *analysis,
                        const tap_suspect *suspect) {
    tap_debug_context *context = fault_search->context;
    tap_fault *old = find_unfinished(fault_search, analysis, suspect);
    if (old) {
        const tap_source *node = tap_main_source(suspect->measured->record, &suspect->layer_nodes);
        const bool is_moved = tap_moves_node(old->candidate_fix, node);
        old->depth = is_moved ? tap_min_size(2 * old->depth + 1, DEEPEST_FIX) : old->depth;
        return tap_propose_fix(context, analysis, suspect, is_moved ? old->depth : 0,
                               &old->candidate_fix);
    }
    tap_fault fault = {0};
    TAP_TRY(tap_diagnose(context, analysis, suspect, &fault.culprit));
    fault.depth = tap_starts_earlier(analysis, suspect);
    TAP_TRY(tap_propose_fix(context, analysis, suspect, fault.depth, &fault.candidate_fix));
    if (fault.culprit.kind == TAP_FAULT_OVERFLOW) {
        TAP_TRY(tap_propose_rescaling(context, analysis, suspect, &fault.rescaling));
    }
    if (!fault_search->report->reproducer_count) {
        TAP_TRY(tap_make_reproducer(context, analysis, suspect, fault_search->report));
    }
    TAP_APPEND(context->arena, fault_search->faults, fault_search->fault_count, fault);
    return NULL;
}

// Sets `has_news` if there is a new fix to try.
static tap_status play_round(tap_fault_search *fault_search, tap_sample_analysis *analysis,
                             double error, bool is_first, bool *has_news) {
    tap_suspects suspects;
    tap_overrides before;
    tap_overrides after;
    TAP_TRY(unhide_fault(fault_search, analysis, error));
    if (fault_search->doubt) {
        return NULL;
    }
    TAP_TRY(tap_candidate_overrides(fault_search, SIZE_MAX, &before));
    TAP_TRY(tap_find_suspects(fault_search->context, analysis, error, is_first, &suspects));
    for (size_t i = 0; i < suspects.count; i++) {
        TAP_TRY(blame(fault_search, analysis, &suspects.at[i]));
    }
    TAP_TRY(tap_candidate_overrides(fault_search, SIZE_MAX, &after));
    *has_news = after.count > before.count;
    fault_search->is_restored =
        !suspects.count && tap_is_ordinary(fault_search->context, analysis, error);
    return NULL;
}

static bool is_as_good(const tap_fault_search *fault_search, const tap_trial_result *result,
                       const tap_trial_result *best) {
    return result->error <= fault_search->context->bound || result->error <= 1.25 * best->error;
}

// Drops each fault whose candidate fix the outputs do not need.
static tap_status thin_out(tap_fault_search *fault_search, tap_trial_result *best) {
    for (size_t f = fault_search->fault_count; f-- > 0 && fault_search->fault_count > 1;) {
        tap_trial_result without;
        TAP_TRY(verify(fault_search, f, &without));
        if (is_as_good(fault_search, &without, best)) {
            *best = without;
            for (size_t i = f + 1; i < fault_search->fault_count; i++) {
                fault_search->faults[i - 1] = fault_search->faults[i];
            }
            fault_search->fault_count--;
        }
    }
    return NULL;
}

// A rescaling keeps the nodes on the target, so it is the better fix wherever it works.
static tap_status try_rescalings(tap_fault_search *fault_search, tap_trial_result *best) {
    for (tap_fault *fault = fault_search->faults;
         fault < fault_search->faults + fault_search->fault_count; fault++) {
        if (fault->rescaling.count) {
            const tap_overrides moves = fault->candidate_fix;
            tap_trial_result result;
            fault->candidate_fix = fault->rescaling;
            TAP_TRY(verify(fault_search, SIZE_MAX, &result));
            fault->candidate_fix =
                is_as_good(fault_search, &result, best) ? fault->candidate_fix : moves;
            *best = is_as_good(fault_search, &result, best) ? result : *best;
        }
    }
    return NULL;
}

static tap_status publish(const tap_fault_search *fault_search, const tap_trial_result *result,
                          bool is_verified) {
    tap_report *report = fault_search->report;
    tap_culprit *culprits =
        TAP_NEW(fault_search->context->arena, tap_culprit, fault_search->fault_count);
    tap_fix *fix = TAP_NEW(fault_search->context->arena, tap_fix, 1);
    tap_overrides overrides;
    TAP_CHECK_ALLOC(culprits && fix);
    TAP_TRY(tap_candidate_overrides(fault_search, SIZE_MAX, &overrides));
    TAP_TRY(
        tap_with_given_overrides(fault_search->context, fault_search->context->arena, &overrides));
    for (size_t i = 0; i < fault_search->fault_count; i++) {
        culprits[i] = fault_search->faults[i].culprit;
    }
    *fix = (tap_fix){is_verified,   overrides.at,       overrides.count,
                     result->error, result->partitions, result->crossing_bytes};
    report->culprits = culprits;
    report->culprit_count = fault_search->fault_count;
    report->fix = fix;
    return NULL;
}

// No override restores the outputs. If a flag does, the first suspect is reported as a fault of the
// CPU backend.
static tap_status blame_cpu(tap_fault_search *fault_search) {
    tap_report *report = fault_search->report;
    TAP_TRY(tap_find_curing_flag(fault_search->context, report));
    if (report->cure) {
        report->culprits = tap_arena_copy(fault_search->context->arena,
                                          &fault_search->faults[0].culprit, sizeof(tap_culprit));
        report->culprit_count = 1;
        TAP_CHECK_ALLOC(report->culprits);
    }
    return NULL;
}

static tap_status settle(tap_fault_search *fault_search, const tap_sample_analysis *analysis,
                         tap_trial_result result) {
    const double before = fault_search->report->error;
    if (result.error <= fault_search->context->bound ||
        (fault_search->is_restored && result.error < before / 2)) {
        if (fault_search->fault_count <= MOST_FAULTS_TO_THIN) {
            TAP_TRY(thin_out(fault_search, &result));
            TAP_TRY(try_rescalings(fault_search, &result));
        }
        return publish(fault_search, &result,
                       tap_excuse_rounding(fault_search->context, analysis, result.error,
                                           fault_search->report));
    }
    if (result.error < before / 2 || fault_search->faults[0].culprit.kind == TAP_FAULT_CRASH) {
        return publish(fault_search, &result, false);
    }
    const bool may_be_rounding =
        fault_search->is_restored || tap_is_ordinary(fault_search->context, analysis, before);
    TAP_TRY(may_be_rounding ? NULL : blame_cpu(fault_search));
    if (fault_search->report->cure) {
        return NULL;
    }
    // No suspect is confirmed. If the remaining error is ordinary rounding, the model is healthy.
    if (!fault_search->is_restored) {
        const tap_culprit *first = &fault_search->faults[0].culprit;
        fault_search->doubt =
            tap_arena_format(fault_search->context->arena,
                             "'%s' (%s) looked at fault, but moving it to the CPU does "
                             "not restore the outputs",
                             first->node->name, first->node->op);
        TAP_CHECK_ALLOC(fault_search->doubt);
    }
    fault_search->report->reproducer_count = 0;
    fault_search->report->note_count = 0; // so far they are only about reproducers
    return NULL;
}

tap_status tap_search_faults(tap_fault_search *fault_search, tap_sample_analysis *analysis,
                             double error) {
    const tap_session_info *info = &analysis->outcome.info;
    tap_trial_result result = {error, analysis->sample, NULL, info->partitions,
                               info->crossing_bytes};
    for (size_t round = 0; round < MOST_ROUNDS && result.error > fault_search->context->bound;
         round++) {
        bool has_news = true;
        if (result.target_failure) {
            TAP_TRY(tap_search_target_failure(fault_search, result.worst_sample,
                                              result.target_failure));
        } else {
            size_t *builds = &fault_search->report->target_builds;
            TAP_TRY(round ? analyze_again(fault_search, result.worst_sample, builds, analysis)
                          : NULL);
            TAP_TRY(play_round(fault_search, analysis, result.error, round == 0, &has_news));
        }
        if (!has_news || fault_search->doubt) {
            break;
        }
        TAP_TRY(verify(fault_search, SIZE_MAX, &result));
    }
    if (fault_search->fault_count) {
        return settle(fault_search, analysis, result);
    }
    return fault_search->doubt ? tap_find_curing_flag(fault_search->context, fault_search->report)
                               : NULL;
}
