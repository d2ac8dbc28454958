// Each round blames what the latest survey shows, moves that to the CPU, and runs the target again.
// Only the earliest suspect is blamed at first, since later ones are often only its victims.

#include "debug/hunt.h"

#include <math.h>

#include "debug/bisect.h"
#include "debug/cpu_fault.h"
#include "debug/diagnosis/diagnosis.h"
#include "debug/diagnosis/remedy.h"
#include "debug/diagnosis/rescaling.h"
#include "debug/reproducer/reproducer.h"
#include "debug/verdict.h"

enum { MOST_ROUNDS = 12, MOST_HIDDEN_TAPS = 8, DEEPEST_REMEDY = 8, MOST_FAULTS_TO_THIN = 12 };

tap_status tap_hunt_overrides(const tap_hunt *hunt, size_t left_out, tap_overrides *overrides) {
    *overrides = (tap_overrides){0};
    for (size_t f = 0; f < hunt->fault_count; f++) {
        const tap_overrides *remedy = &hunt->faults[f].remedy;
        for (size_t i = 0; f != left_out && i < remedy->count; i++) {
            const tap_override next = remedy->at[i];
            if (next.kind != TAP_ON_CPU || !tap_moves_name(*overrides, next.name)) {
                TAP_APPEND(hunt->lab->arena, overrides->at, overrides->count, next);
            }
        }
    }
    return NULL;
}

static tap_status plan_trial(const tap_hunt *hunt, size_t sample, size_t *builds,
                             tap_trial *trial) {
    *trial = (tap_trial){.sample = sample, .builds = builds};
    return tap_hunt_overrides(hunt, SIZE_MAX, &trial->overrides);
}

static tap_status verify(const tap_hunt *hunt, size_t left_out, tap_result *result) {
    tap_trial trial = {.sample = TAP_EVERY_SAMPLE, .builds = &hunt->report->target_builds};
    TAP_TRY(tap_hunt_overrides(hunt, left_out, &trial.overrides));
    tap_lab_announce(hunt->lab, "checking a fix of %zu override%s", trial.overrides.count,
                     trial.overrides.count == 1 ? "" : "s");
    return tap_trial_run(hunt->lab, &trial, result);
}

tap_status tap_hunt_breakdown(tap_hunt *hunt, size_t sample, const char *breakdown) {
    tap_trial trial;
    tap_fault fault = {
        {.kind = TAP_FAULT_CRASH, .sample = sample, .effect = INFINITY, .tensor = ""}};
    TAP_TRY(plan_trial(hunt, sample, &hunt->report->search_builds, &trial));
    TAP_TRY(tap_find_breaking_node(hunt->lab, &trial, &fault.culprit.node));
    if (!fault.culprit.node || tap_moves_node(trial.overrides, fault.culprit.node)) {
        hunt->doubt = tap_arena_format(
            hunt->lab->arena, "the target breaks down whichever nodes it runs: %s", breakdown);
        TAP_CHECK_ALLOC(hunt->doubt);
        return NULL;
    }
    fault.culprit.evidence = tap_arena_format(hunt->lab->arena, "%s", breakdown);
    TAP_CHECK_ALLOC(fault.culprit.evidence);
    if (!hunt->report->reproducer_count) {
        TAP_TRY(tap_make_crash_reproducer(hunt->lab, fault.culprit.node, sample, hunt->report));
    }
    TAP_TRY(tap_move_node(hunt->lab, fault.culprit.node, &fault.remedy));
    TAP_APPEND(hunt->lab->arena, hunt->faults, hunt->fault_count, fault);
    return NULL;
}

static tap_status survey_again(tap_hunt *hunt, size_t sample, size_t *builds, tap_survey *survey) {
    tap_trial trial;
    TAP_TRY(plan_trial(hunt, sample, builds, &trial));
    trial.taps = (tap_taps){true, hunt->hidden, hunt->hidden_count};
    tap_survey_release(survey);
    tap_lab_announce(hunt->lab, "tapping the layers again");
    TAP_TRY(tap_trial_survey(hunt->lab, &trial, survey));
    if (survey->outcome.breakdown) {
        hunt->doubt = "the target breaks down only when tapped";
    }
    return NULL;
}

// A tap can keep the backend from fusing two nodes, and so cure what it was meant to show. Without
// that tap, the pair is one layer.
static tap_status unhide_fault(tap_hunt *hunt, tap_survey *survey, double error) {
    const double cured = isfinite(error) ? error / 3 : hunt->lab->bound;
    size_t *builds = &hunt->report->search_builds;
    while (!hunt->doubt && survey->error <= cured && hunt->hidden_count < MOST_HIDDEN_TAPS) {
        tap_trial trial;
        const char *name = NULL;
        hunt->report->taps_change_result = true;
        TAP_TRY(plan_trial(hunt, survey->sample, builds, &trial));
        TAP_TRY(tap_find_curing_tap(hunt->lab, &trial, &survey->outcome.taps, cured, &name));
        if (!name) {
            break;
        }
        TAP_APPEND(hunt->lab->arena, hunt->hidden, hunt->hidden_count, name);
        TAP_TRY(survey_again(hunt, survey->sample, builds, survey));
    }
    if (!hunt->doubt && survey->error <= cured) {
        hunt->doubt = "the error goes away whenever the layers are tapped";
    }
    return NULL;
}

// The fault whose remedy this suspect shows to fall short, or NULL if the suspect is a new one.
static tap_fault *find_unfinished(const tap_hunt *hunt, const tap_survey *survey,
                                  const tap_suspect *suspect) {
    const tap_source *node = tap_main_source(suspect->finding->record, &suspect->region);
    for (tap_fault *fault = hunt->faults; fault < hunt->faults + hunt->fault_count; fault++) {
        bool is_involved = tap_moves_node(fault->remedy, node);
        const bool is_of_range =
            fault->culprit.kind == TAP_FAULT_OVERFLOW || fault->culprit.kind == TAP_FAULT_UNDERFLOW;
        for (size_t i = 0; is_of_range && i < suspect->region.input_count; i++) {
            const tap_finding *input = tap_survey_find(survey, suspect->region.inputs[i]->name);
            is_involved |= input && tap_metrics_relative(&input->accumulated) <= hunt->lab->bound &&
                           tap_moves_name(fault->remedy, input->record->layer.name);
        }
        if (is_involved) {
            return fault;
        }
    }
    return NULL;
}

static tap_status blame(tap_hunt *hunt, tap_survey *survey, const tap_suspect *suspect) {
    tap_lab *lab = hunt->lab;
    tap_fault *old = find_unfinished(hunt, survey, suspect);
    if (old) {
        const tap_source *node = tap_main_source(suspect->finding->record, &suspect->region);
        const bool is_moved = tap_moves_node(old->remedy, node);
        old->depth = is_moved ? tap_min_size(2 * old->depth + 1, DEEPEST_REMEDY) : old->depth;
        return tap_propose_remedy(lab, survey, suspect, is_moved ? old->depth : 0, &old->remedy);
    }
    tap_fault fault = {0};
    TAP_TRY(tap_diagnose(lab, survey, suspect, &fault.culprit));
    fault.depth = tap_starts_earlier(survey, suspect);
    TAP_TRY(tap_propose_remedy(lab, survey, suspect, fault.depth, &fault.remedy));
    if (fault.culprit.kind == TAP_FAULT_OVERFLOW) {
        TAP_TRY(tap_propose_rescaling(lab, survey, suspect, &fault.rescaling));
    }
    if (!hunt->report->reproducer_count) {
        TAP_TRY(tap_make_reproducer(lab, survey, suspect, hunt->report));
    }
    TAP_APPEND(lab->arena, hunt->faults, hunt->fault_count, fault);
    return NULL;
}

// Sets `has_news` if there is a new fix to try.
static tap_status play_round(tap_hunt *hunt, tap_survey *survey, double error, bool is_first,
                             bool *has_news) {
    tap_suspects suspects;
    tap_overrides before;
    tap_overrides after;
    TAP_TRY(unhide_fault(hunt, survey, error));
    if (hunt->doubt) {
        return NULL;
    }
    TAP_TRY(tap_hunt_overrides(hunt, SIZE_MAX, &before));
    TAP_TRY(tap_find_suspects(hunt->lab, survey, error, is_first, &suspects));
    for (size_t i = 0; i < suspects.count; i++) {
        TAP_TRY(blame(hunt, survey, &suspects.at[i]));
    }
    TAP_TRY(tap_hunt_overrides(hunt, SIZE_MAX, &after));
    *has_news = after.count > before.count;
    hunt->is_restored = !suspects.count && tap_is_ordinary(hunt->lab, survey, error);
    return NULL;
}

static bool is_as_good(const tap_hunt *hunt, const tap_result *result, const tap_result *best) {
    return result->error <= hunt->lab->bound || result->error <= 1.25 * best->error;
}

// Drops each fault that the outputs can do without the remedy of.
static tap_status thin_out(tap_hunt *hunt, tap_result *best) {
    for (size_t f = hunt->fault_count; f-- > 0 && hunt->fault_count > 1;) {
        tap_result without;
        TAP_TRY(verify(hunt, f, &without));
        if (is_as_good(hunt, &without, best)) {
            *best = without;
            for (size_t i = f + 1; i < hunt->fault_count; i++) {
                hunt->faults[i - 1] = hunt->faults[i];
            }
            hunt->fault_count--;
        }
    }
    return NULL;
}

// A rescaling keeps the nodes on the target, so it is the better fix wherever it works.
static tap_status try_rescalings(tap_hunt *hunt, tap_result *best) {
    for (tap_fault *fault = hunt->faults; fault < hunt->faults + hunt->fault_count; fault++) {
        if (fault->rescaling.count) {
            const tap_overrides moves = fault->remedy;
            tap_result result;
            fault->remedy = fault->rescaling;
            TAP_TRY(verify(hunt, SIZE_MAX, &result));
            fault->remedy = is_as_good(hunt, &result, best) ? fault->remedy : moves;
            *best = is_as_good(hunt, &result, best) ? result : *best;
        }
    }
    return NULL;
}

static tap_status publish(const tap_hunt *hunt, const tap_result *result, bool is_verified) {
    tap_report *report = hunt->report;
    tap_culprit *culprits = TAP_NEW(hunt->lab->arena, tap_culprit, hunt->fault_count);
    tap_fix *fix = TAP_NEW(hunt->lab->arena, tap_fix, 1);
    tap_overrides overrides;
    TAP_CHECK_ALLOC(culprits && fix);
    TAP_TRY(tap_hunt_overrides(hunt, SIZE_MAX, &overrides));
    TAP_TRY(tap_with_given_overrides(hunt->lab, hunt->lab->arena, &overrides));
    for (size_t i = 0; i < hunt->fault_count; i++) {
        culprits[i] = hunt->faults[i].culprit;
    }
    *fix = (tap_fix){is_verified,   overrides.at,       overrides.count,
                     result->error, result->partitions, result->crossing_bytes};
    report->culprits = culprits;
    report->culprit_count = hunt->fault_count;
    report->fix = fix;
    return NULL;
}

// The first suspect stands if some flag restores the outputs, although no override does.
static tap_status blame_cpu(tap_hunt *hunt) {
    tap_report *report = hunt->report;
    TAP_TRY(tap_find_curing_flag(hunt->lab, report));
    if (report->cure) {
        report->culprits =
            tap_arena_copy(hunt->lab->arena, &hunt->faults[0].culprit, sizeof(tap_culprit));
        report->culprit_count = 1;
        TAP_CHECK_ALLOC(report->culprits);
    }
    return NULL;
}

static tap_status settle(tap_hunt *hunt, const tap_survey *survey, tap_result result) {
    const double before = hunt->report->error;
    if (result.error <= hunt->lab->bound || (hunt->is_restored && result.error < before / 2)) {
        if (hunt->fault_count <= MOST_FAULTS_TO_THIN) {
            TAP_TRY(thin_out(hunt, &result));
            TAP_TRY(try_rescalings(hunt, &result));
        }
        return publish(hunt, &result,
                       tap_excuse_rounding(hunt->lab, survey, result.error, hunt->report));
    }
    if (result.error < before / 2 || hunt->faults[0].culprit.kind == TAP_FAULT_CRASH) {
        return publish(hunt, &result, false);
    }
    const bool may_be_rounding = hunt->is_restored || tap_is_ordinary(hunt->lab, survey, before);
    TAP_TRY(may_be_rounding ? NULL : blame_cpu(hunt));
    if (hunt->report->cure) {
        return NULL;
    }
    // The suspects are cleared. If nothing but rounding is left, that is all there was.
    if (!hunt->is_restored) {
        const tap_culprit *first = &hunt->faults[0].culprit;
        hunt->doubt = tap_arena_format(hunt->lab->arena,
                                       "'%s' (%s) looked at fault, but moving it to the CPU does "
                                       "not restore the outputs",
                                       first->node->name, first->node->op);
        TAP_CHECK_ALLOC(hunt->doubt);
    }
    hunt->report->reproducer_count = 0;
    hunt->report->note_count = 0; // so far they are only about reproducers
    return NULL;
}

tap_status tap_hunt_faults(tap_hunt *hunt, tap_survey *survey, double error) {
    const tap_session_info *info = &survey->outcome.info;
    tap_result result = {error, survey->sample, NULL, info->partitions, info->crossing_bytes};
    for (size_t round = 0; round < MOST_ROUNDS && result.error > hunt->lab->bound; round++) {
        bool has_news = true;
        if (result.breakdown) {
            TAP_TRY(tap_hunt_breakdown(hunt, result.worst_sample, result.breakdown));
        } else {
            size_t *builds = &hunt->report->target_builds;
            TAP_TRY(round ? survey_again(hunt, result.worst_sample, builds, survey) : NULL);
            TAP_TRY(play_round(hunt, survey, result.error, round == 0, &has_news));
        }
        if (!has_news || hunt->doubt) {
            break;
        }
        TAP_TRY(verify(hunt, SIZE_MAX, &result));
    }
    if (hunt->fault_count) {
        return settle(hunt, survey, result);
    }
    return hunt->doubt ? tap_find_curing_flag(hunt->lab, hunt->report) : NULL;
}
