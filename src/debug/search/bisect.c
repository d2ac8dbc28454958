#include "debug/search/bisect.h"

typedef struct search search;

struct search {
    const tap_debug_context *context;
    tap_trial trial;
    // Whether the property that is sought holds with the first `count` items.
    tap_status (*holds)(search *s, size_t count, bool *answer);
    size_t total;
    double cured;
};

// The fewest items with which the property holds. It is taken to hold with them all.
static tap_status bisect(search *s, size_t *fewest) {
    size_t low = 0;
    for (*fewest = s->total; low < *fewest;) {
        const size_t middle = low + (*fewest - low) / 2;
        bool answer = false;
        TAP_TRY(s->holds(s, middle, &answer));
        *(answer ? fewest : &low) = answer ? middle : middle + 1;
    }
    return NULL;
}

// The overrides end with every node, last first.
static tap_status breaks_down(search *s, size_t count, bool *answer) {
    tap_trial trial = s->trial;
    tap_trial_result result;
    trial.overrides.count -= count;
    tap_debug_announce(s->context, "trying the first %zu of %zu nodes on the target", count,
                       s->total);
    TAP_TRY(tap_trial_run(s->context, &trial, &result));
    *answer = result.target_failure;
    return NULL;
}

tap_status tap_find_breaking_node(const tap_debug_context *context, const tap_trial *trial,
                                  const tap_source **node) {
    search s = {context, *trial, breaks_down, tap_model_node_count(context->model)};
    tap_overrides *all = &s.trial.overrides;
    tap_arena scratch = {0};
    all->count += s.total;
    all->at = TAP_NEW(&scratch, tap_override, all->count);
    TAP_CHECK_ALLOC(all->at);
    for (size_t i = 0; i < all->count; i++) {
        all->at[i] = i < trial->overrides.count
                         ? trial->overrides.at[i]
                         : (tap_override){TAP_ON_CPU,
                                          tap_model_node(context->model, all->count - 1 - i)->name};
    }
    size_t count = 0;
    tap_status status = bisect(&s, &count);
    tap_arena_release(&scratch);
    *node = count ? tap_model_node(context->model, count - 1) : NULL;
    return status;
}

static tap_status is_cured(search *s, size_t count, bool *answer) {
    tap_trial_result result;
    s->trial.taps.count = count;
    tap_debug_announce(s->context, "taps change the result; trying %zu of %zu", count, s->total);
    TAP_TRY(tap_trial_run(s->context, &s->trial, &result));
    *answer = result.error <= s->cured;
    return NULL;
}

tap_status tap_find_curing_tap(const tap_debug_context *context, const tap_trial *trial,
                               const tap_trace *taps, double cured, const char **name) {
    search s = {context, *trial, is_cured, taps->count, cured};
    tap_arena scratch = {0};
    const char **names = TAP_NEW(&scratch, const char *, taps->count);
    TAP_CHECK_ALLOC(names);
    for (size_t i = 0; i < taps->count; i++) {
        names[i] = taps->records[i]->name;
    }
    s.trial.taps = (tap_taps){false, names};
    size_t count = 0;
    tap_status status = bisect(&s, &count);
    *name = count ? tap_arena_format(context->arena, "%s", names[count - 1]) : NULL;
    tap_arena_release(&scratch);
    TAP_TRY(status);
    TAP_CHECK_ALLOC(*name || !count);
    return NULL;
}
