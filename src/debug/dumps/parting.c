#include "debug/dumps/parting.h"

#include <math.h>
#include <string.h>

#include "debug/diagnosis/suspects.h"
#include "debug/score.h"

typedef struct comparison {
    tap_parting *parting;
    const tap_lab *const *labs;
    const tap_lab *coarser;
    bool wants_first;
    tap_arena scratch;
} comparison;

static void note_first(const comparison *c, const tap_finding *const pair[2], const char *name,
                       const tap_metrics *difference) {
    tap_parting *parting = c->parting;
    bool is_anomalous[2];
    for (size_t side = 0; side < 2; side++) {
        parting->own[side] = tap_metrics_relative(&pair[side]->own);
        is_anomalous[side] = tap_is_anomalous(c->labs[side], pair[side], &pair[side]->own);
    }
    parting->tensor = name;
    parting->difference = tap_metrics_relative(difference);
    parting->is_faulty_there = is_anomalous[0] || is_anomalous[1];
    if (is_anomalous[0] != is_anomalous[1]) {
        parting->wrong = is_anomalous[1];
    } else if (parting->is_faulty_there) {
        parting->wrong = parting->own[1] > parting->own[0];
    } else {
        parting->wrong = tap_metrics_relative(&pair[1]->accumulated) >
                         tap_metrics_relative(&pair[0]->accumulated);
    }
}

static tap_status compare_pair(comparison *c, const tap_finding *const pair[2]) {
    tap_parting *parting = c->parting;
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
    parting->compared++;
    parting->differs_at_all |= differs;
    if (!tap_is_anomalous(c->coarser, pair[0], &difference) ||
        !tap_is_anomalous(c->coarser, pair[1], &difference)) {
        return NULL;
    }
    char *name = tap_map_get_name(&parting->differing, record->name);
    name = name ? name : tap_arena_format(&parting->arena, "%s", record->name);
    TAP_CHECK_ALLOC(name);
    if (c->wants_first) {
        c->wants_first = false;
        note_first(c, pair, name, &difference);
    }
    return tap_map_put_name(&parting->differing, &parting->arena, name, name);
}

tap_status tap_parting_add(tap_parting *parting, const tap_lab *const labs[2],
                           tap_survey *const surveys[2]) {
    comparison c = {parting, labs, labs[labs[1]->bound > labs[0]->bound]};
    const tap_answers first = {surveys[0]->outcome.outputs, surveys[0]->right.scores};
    double distance = 0;
    parting->bound = c.coarser->bound;
    TAP_TRY(tap_score_outputs(&c.coarser->anatomy, &surveys[1]->outcome.outputs, &first,
                              parting->bound, NULL, &distance));
    if (!parting->compared || distance > parting->distance) {
        c.wants_first = true;
        parting->distance = distance;
        parting->sample = surveys[0]->sample;
        parting->tensor = NULL;
    }
    tap_trace *others = &surveys[1]->outcome.taps;
    tap_status status = NULL;
    tap_trace_rewind(others);
    for (size_t i = 0; i < surveys[0]->outcome.taps.count && !status; i++) {
        const tap_finding *finding = &surveys[0]->findings[i];
        const tap_record *other = tap_trace_take(others, finding->record->name);
        if (other) {
            const tap_finding *const pair[] = {finding, &surveys[1]->findings[other->index]};
            status = compare_pair(&c, pair);
        }
    }
    tap_arena_release(&c.scratch);
    return status;
}
