#include "debug/quantized/coarseness.h"

#include "debug/quantized/widening.h"
#include "debug/verdict.h"

enum { MOST_WIDENED = 32, MOST_CULPRITS = 8 };

typedef struct search {
    tap_model_pair models;
    tap_report *report;
    tap_harm *ranking;
    size_t count;
} search;

// Runs the model with only `kept` rounded, which may be NULL. Every range still clamps, since it
// may stand for a Relu or a Clip.
static tap_status answer_with_only(search *s, const tap_item *kept, tap_expected_outputs *answers) {
    const tap_inventory *inventory = &s->models.inventory;
    tap_treatment *treatments = TAP_NEW(&s->models.arena, tap_treatment, inventory->count);
    TAP_CHECK_ALLOC(treatments);
    for (size_t i = 0; i < inventory->count; i++) {
        treatments[i] = &inventory->items[i] == kept ? TAP_QUANTIZED : TAP_CLAMPED;
    }
    tap_mixed_model mixed = {0};
    tap_status status = tap_mixed_model_open(&s->models, treatments, &mixed);
    status = status
                 ? status
                 : tap_answer_sample(&s->models, mixed.replayer, s->report->worst_sample, answers);
    tap_mixed_model_close(&mixed);
    return status;
}

static const tap_item *item_at(const search *s, size_t place) {
    return &s->models.inventory.items[s->ranking[place].item];
}

static tap_status rank(search *s) {
    const tap_inventory *inventory = &s->models.inventory;
    s->ranking = TAP_NEW(&s->models.arena, tap_harm, inventory->count);
    TAP_CHECK_ALLOC(s->ranking);
    tap_debug_announce(s->models.context, "rounding each activation alone");
    tap_expected_outputs right = {0};
    tap_status status = answer_with_only(s, NULL, &right);
    for (size_t i = 0; i < inventory->count && !status; i++) {
        if (!inventory->items[i].rounded) {
            tap_harm *next = &s->ranking[s->count++];
            tap_expected_outputs answers = {0};
            *next = (tap_harm){i, TAP_PERFECT};
            status = answer_with_only(s, &inventory->items[i], &answers);
            status = status ? status
                            : tap_fidelity_add(&next->alone, &answers.outputs, &right.outputs, 0);
            tap_expected_outputs_release(&answers);
        }
    }
    tap_expected_outputs_release(&right);
    tap_rank_harms(s->ranking, s->count);
    return status;
}

static tap_status try_first(search *s, size_t count, tap_fix *fix) {
    const tap_debug_context *context = s->models.context;
    tap_trial trial = {.sample = TAP_EVERY_SAMPLE, .builds = &s->report->search_builds};
    for (size_t i = 0; i < count; i++) {
        const tap_override widening = {TAP_WIDEN, item_at(s, i)->result};
        TAP_APPEND(context->arena, trial.overrides.at, trial.overrides.count, widening);
    }
    tap_debug_announce(context, "checking a fix that widens %zu of %zu tensors", count, s->count);
    tap_trial_result result;
    TAP_TRY(tap_trial_run_widened(context, &trial, &result));
    TAP_TRY(tap_with_given_overrides(context, context->arena, &trial.overrides));
    *fix = (tap_fix){result.error <= context->bound,
                     trial.overrides.at,
                     trial.overrides.count,
                     result.error,
                     result.partitions,
                     result.crossing_bytes};
    return NULL;
}

static tap_status accuse(search *s, size_t count) {
    tap_report *report = s->report;
    tap_arena *arena = s->models.context->arena;
    tap_culprit *culprits = TAP_NEW(arena, tap_culprit, count);
    TAP_CHECK_ALLOC(culprits);
    for (size_t i = 0; i < count; i++) {
        const tap_item *item = item_at(s, i);
        culprits[i] =
            (tap_culprit){item->node, .kind = TAP_FAULT_PRECISION, .tensor = item->name,
                          .sample = report->worst_sample, .effect = s->ranking[i].alone.max_error};
        culprits[i].evidence = tap_arena_format(
            arena,
            "'%s' has steps of %.3g, and rounding to them alone moves the outputs by %.1e; so it "
            "counts wherever the target rounds the other way",
            item->name, item->step, culprits[i].effect);
        TAP_CHECK_ALLOC(culprits[i].evidence);
    }
    report->culprits = culprits;
    report->culprit_count = count;
    return NULL;
}

static tap_status blame(search *s) {
    const tap_debug_context *context = s->models.context;
    TAP_TRY(tap_take_inventory(context, &s->models.arena, &s->models.inventory));
    TAP_TRY(rank(s));
    tap_fix best = {.error = s->report->error / 2};
    size_t best_count = 0;
    for (size_t n = 1, count = 0; !best.verified && n <= MOST_WIDENED && count < s->count; n *= 2) {
        tap_fix fix = {0};
        count = tap_min_size(n, s->count);
        TAP_TRY(try_first(s, count, &fix));
        if (fix.verified || fix.error < best.error) {
            best = fix;
            best_count = count;
        }
    }
    if (!best_count) {
        return NULL;
    }
    s->report->fix = tap_arena_copy(context->arena, &best, sizeof best);
    TAP_CHECK_ALLOC(s->report->fix);
    return accuse(s, tap_min_size(best_count, MOST_CULPRITS));
}

tap_status tap_blame_coarse_tensors(tap_debug_context *context, tap_report *report) {
    search s = {{context}, report};
    tap_status status = blame(&s);
    tap_model_pair_close(&s.models);
    return status;
}
