// Widening one tensor often changes little while another as harmful remains, so a greedy search on
// the outputs' error fails. This widens ever longer prefixes of the ranking instead, and then drops
// each tensor that the prefix can do without. The target adds errors of its own, so it may need a
// few more.

#include "debug/quantized/widening.h"

#include <stdlib.h>

#define ACCEPTABLE_DB 20.0
// A fix aims above the goal, so that it holds on samples that it was not made for.
#define GOAL_DB 25.0

enum { MOST_ROUNDS = 7, MOST_TO_THIN = 48, MOST_TO_THIN_ON_TARGET = 8 };

typedef struct search {
    tap_model_pair *models;
    const tap_harm *ranking;
    size_t count;
    tap_treatment *treatments; // by item
} search;

static int most_harmful_first(const void *a, const void *b) {
    const tap_harm *first = a;
    const tap_harm *second = b;
    if (first->alone.snr_db != second->alone.snr_db) {
        return first->alone.snr_db < second->alone.snr_db ? -1 : 1;
    }
    return (first->item > second->item) - (first->item < second->item);
}

void tap_rank_harms(tap_harm *harms, size_t count) {
    qsort(harms, count, sizeof *harms, most_harmful_first);
}

static bool reaches(const tap_debug_context *context, tap_fidelity fidelity, double least_db) {
    const double bound = context->settings.max_error;
    return bound > 0 ? fidelity.max_error <= bound : fidelity.snr_db >= least_db;
}

bool tap_is_acceptable(const tap_debug_context *context, tap_fidelity fidelity) {
    return reaches(context, fidelity, ACCEPTABLE_DB);
}

static tap_treatment *treatment_at(const search *s, size_t place) {
    return &s->treatments[s->ranking[place].item];
}

static tap_status try_on_host(const search *s, bool *is_enough) {
    tap_fidelity fidelity;
    TAP_TRY(tap_measure_mixed_model(s->models, s->treatments, s->models->original, &fidelity));
    *is_enough = reaches(s->models->context, fidelity, GOAL_DB);
    return NULL;
}

// Ends with every ranked tensor widened if nothing less is enough.
static tap_status choose(const search *s) {
    for (size_t i = 0; i < s->models->inventory.count; i++) {
        s->treatments[i] = TAP_QUANTIZED;
    }
    size_t length = 0;
    bool is_enough = false;
    while (!is_enough && length < s->count) {
        for (const size_t end = tap_min_size(length + 1 + length / 4, s->count); length < end;) {
            *treatment_at(s, length++) = TAP_UNQUANTIZED;
        }
        TAP_TRY(try_on_host(s, &is_enough));
    }
    const bool can_thin = is_enough && length > 1 && length <= MOST_TO_THIN;
    for (size_t place = can_thin ? length : 0; place-- > 0;) {
        *treatment_at(s, place) = TAP_QUANTIZED;
        TAP_TRY(try_on_host(s, &is_enough));
        *treatment_at(s, place) = is_enough ? TAP_QUANTIZED : TAP_UNQUANTIZED;
    }
    return NULL;
}

// Widens the `count` most harmful of the rest. Returns false if there were none.
static bool choose_more(const search *s, size_t count) {
    size_t added = 0;
    for (size_t place = 0; place < s->count && added < count; place++) {
        added += *treatment_at(s, place) == TAP_QUANTIZED;
        *treatment_at(s, place) = TAP_UNQUANTIZED;
    }
    return added > 0;
}

static tap_status add_widening(const tap_debug_context *context, const tap_item *item,
                               tap_overrides *overrides) {
    // Of the pairs that quantise one tensor, this names just the one.
    tap_override widening = {TAP_WIDEN, item->result};
    if (item->original) {
        widening.values = tap_arena_copy(context->arena, item->original, sizeof *item->original);
        TAP_CHECK_ALLOC(widening.values);
    } else if (tap_range_needed(item) > 1) {
        widening.factor = tap_range_needed(item);
    }
    TAP_APPEND(context->arena, overrides->at, overrides->count, widening);
    return NULL;
}

static tap_status try_on_target(const search *s, const tap_trial *earlier, tap_widening *tried) {
    const tap_debug_context *context = s->models->context;
    *tried = (tap_widening){TAP_NEW(&s->models->arena, bool, s->count)};
    TAP_CHECK_ALLOC(tried->is_chosen);
    tap_overrides *overrides = &tried->overrides;
    for (size_t i = 0; i < earlier->overrides.count; i++) {
        TAP_APPEND(context->arena, overrides->at, overrides->count, earlier->overrides.at[i]);
    }
    for (size_t place = 0; place < s->count; place++) {
        tried->is_chosen[place] = *treatment_at(s, place) == TAP_UNQUANTIZED;
        if (tried->is_chosen[place]) {
            const tap_item *item = &s->models->inventory.items[s->ranking[place].item];
            TAP_TRY(add_widening(context, item, overrides));
        }
    }
    tap_debug_announce(context, "checking a fix that widens %zu of %zu tensors",
                       overrides->count - earlier->overrides.count, s->count);
    tap_trial trial = *earlier;
    trial.overrides = *overrides;
    tap_replayer *baseline = NULL;
    TAP_TRY(tap_open_widened_baseline(context, &trial, &s->models->arena, &baseline));
    tap_status status = tap_measure_target(s->models, &trial, baseline, &tried->result);
    tap_replayer_close(baseline);
    TAP_TRY(status);
    tap_debug_announce(context, "it gives %.1f dB in sample %zu", tried->result.to_original.snr_db,
                       tried->result.to_original.worst_sample);
    return NULL;
}

// Tries to do without each tensor that only the target asked for, least harmful first.
static tap_status thin_on_target(const search *s, const tap_trial *earlier, const bool *is_needed,
                                 tap_widening *found) {
    if (found->overrides.count - earlier->overrides.count > MOST_TO_THIN_ON_TARGET) {
        return NULL;
    }
    for (size_t place = s->count; place-- > 0;) {
        if (found->is_chosen[place] && !is_needed[place]) {
            tap_widening tried;
            *treatment_at(s, place) = TAP_QUANTIZED;
            TAP_TRY(try_on_target(s, earlier, &tried));
            if (reaches(s->models->context, tried.result.to_original, GOAL_DB)) {
                *found = tried;
            } else {
                *treatment_at(s, place) = TAP_UNQUANTIZED;
            }
        }
    }
    return NULL;
}

tap_status tap_find_widening(tap_model_pair *models, const tap_harm *ranking, size_t count,
                             const tap_trial *earlier, tap_widening *found) {
    search s = {models, ranking, count,
                TAP_NEW(&models->arena, tap_treatment, models->inventory.count)};
    TAP_CHECK_ALLOC(s.treatments);
    tap_debug_announce(models->context, "choosing tensors to widen");
    TAP_TRY(choose(&s));
    TAP_TRY(try_on_target(&s, earlier, found));
    const bool *is_needed = found->is_chosen;
    bool is_done = reaches(models->context, found->result.to_original, GOAL_DB);
    for (size_t round = 0; !is_done && round < MOST_ROUNDS && choose_more(&s, (size_t)1 << round);
         round++) {
        tap_widening tried;
        TAP_TRY(try_on_target(&s, earlier, &tried));
        is_done = reaches(models->context, tried.result.to_original, GOAL_DB);
        if (is_done || tried.result.to_original.snr_db > found->result.to_original.snr_db) {
            *found = tried;
        }
    }
    return is_done ? thin_on_target(&s, earlier, is_needed, found) : NULL;
}
