#include "debug/dumps/divergence.h"

#include <math.h>
#include <string.h>

#include "debug/diagnosis/suspects.h"
#include "debug/replay/score.h"

typedef struct comparison {
    tap_divergence *divergence;
    const tap_debug_context *const *contexts;
    const tap_debug_context *coarser;
    bool wants_first;
    tap_arena scratch;
} comparison;

static void note_first(const comparison *c, const tap_layer_metrics *const pair[2],
                       const char *name, const tap_metrics *difference) {
    tap_divergence *divergence = c->divergence;
    bool is_anomalous[2];
    for (size_t side = 0; side < 2; side++) {
        divergence->own[side] = tap_metrics_relative(&pair[side]->own);
        is_anomalous[side] = tap_is_anomalous(c->contexts[side], pair[side], &pair[side]->own);
    }
    divergence->tensor = name;
    divergence->difference = tap_metrics_relative(difference);
    divergence->is_faulty_there = is_anomalous[0] || is_anomalous[1];
    if (is_anomalous[0] != is_anomalous[1]) {
        divergence->wrong = is_anomalous[1];
    } else if (divergence->is_faulty_there) {
        divergence->wrong = divergence->own[1] > divergence->own[0];
    } else {
        divergence->wrong = tap_metrics_relative(&pair[1]->accumulated) >
                            tap_metrics_relative(&pair[0]->accumulated);
    }
}

static tap_status compare_pair(comparison *c, const tap_layer_metrics *const pair[2]) {
    tap_divergence *divergence = c->divergence;
    const tap_record *record = pair[0]->record;
    tap_tensor values[2];
    tap_metrics difference = {0};
    tap_arena_reset(&c->scratch);
    TAP_TRY(tap_record_values(record, &c->scratch, &values[0]));
    TAP_TRY(tap_record_values(pair[1]->record, &c->scratch, &values[1]));
    tap_metrics_add(&difference, &values[1], &values[0], true);
    const bool differs = difference.mismatched || difference.largest_error > 0;
    TAP_REQUIRE(!differs || strcmp(record->layer.backend, "input") != 0,
                "their input '%s' differs; dump the same inputs twice, or compare each dump alone",
                record->name);
    divergence->compared++;
    divergence->differs_at_all |= differs;
    if (!tap_is_anomalous(c->coarser, pair[0], &difference) ||
        !tap_is_anomalous(c->coarser, pair[1], &difference)) {
        return NULL;
    }
    char *name = tap_map_get_name(&divergence->differing, record->name);
    name = name ? name : tap_arena_format(&divergence->arena, "%s", record->name);
    TAP_CHECK_ALLOC(name);
    if (c->wants_first) {
        c->wants_first = false;
        note_first(c, pair, name, &difference);
    }
    return tap_map_put_name(&divergence->differing, &divergence->arena, name, name);
}

tap_status tap_divergence_add(tap_divergence *divergence,
                              const tap_debug_context *const contexts[2],
                              tap_sample_analysis *const analyses[2]) {
    comparison c = {divergence, contexts, contexts[contexts[1]->bound > contexts[0]->bound]};
    const tap_expected_outputs first = {analyses[0]->outcome.outputs, analyses[0]->right.scores};
    double distance = 0;
    divergence->bound = c.coarser->bound;
    TAP_TRY(tap_score_outputs(&c.coarser->graph_index, &analyses[1]->outcome.outputs, &first,
                              divergence->bound, NULL, &distance));
    if (!divergence->compared || distance > divergence->distance) {
        c.wants_first = true;
        divergence->distance = distance;
        divergence->sample = analyses[0]->sample;
        divergence->tensor = NULL;
    }
    tap_trace *others = &analyses[1]->outcome.taps;
    tap_status status = NULL;
    tap_trace_rewind(others);
    for (size_t i = 0; i < analyses[0]->outcome.taps.count && !status; i++) {
        const tap_layer_metrics *measured = &analyses[0]->layer_metrics[i];
        const tap_record *other = tap_trace_take(others, measured->record->name);
        if (other) {
            const tap_layer_metrics *const pair[] = {measured,
                                                     &analyses[1]->layer_metrics[other->index]};
            status = compare_pair(&c, pair);
        }
    }
    tap_arena_release(&c.scratch);
    return status;
}
