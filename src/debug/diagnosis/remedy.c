#include "debug/diagnosis/remedy.h"

#include <string.h>

#include "debug/diagnosis/diagnosis.h"

typedef struct plan {
    const tap_lab *lab;
    tap_survey *survey;
    bool *is_moved; // by finding
    tap_overrides *overrides;
} plan;

bool tap_moves_name(tap_overrides overrides, const char *name) {
    for (size_t i = 0; i < overrides.count; i++) {
        if (overrides.at[i].kind == TAP_ON_CPU && strcmp(overrides.at[i].name, name) == 0) {
            return true;
        }
    }
    return false;
}

bool tap_moves_node(tap_overrides overrides, const tap_source *node) {
    return node && tap_moves_name(overrides, node->name);
}

tap_status tap_move_node(const tap_lab *lab, const tap_source *node, tap_overrides *overrides) {
    if (node && !tap_moves_node(*overrides, node)) {
        const tap_override move = {TAP_ON_CPU, node->name};
        TAP_APPEND(lab->arena, overrides->at, overrides->count, move);
    }
    return NULL;
}

static tap_status region_of(const plan *p, const tap_record *record, tap_region *region) {
    return tap_find_region(&p->lab->anatomy, &p->survey->outcome.taps, record->name,
                           &p->survey->arena, region);
}

static tap_status move_layer(plan *p, const tap_record *record, size_t depth) {
    tap_region region;
    TAP_TRY(region_of(p, record, &region));
    p->is_moved[record->index] = true;
    for (size_t i = 0; depth && i < region.input_count; i++) {
        const tap_finding *input = tap_survey_find(p->survey, region.inputs[i]->name);
        if (input && input->reference && !p->is_moved[input->record->index]) {
            TAP_TRY(move_layer(p, input->record, depth - 1));
        }
    }
    return tap_move_node(p->lab, tap_main_source(record, &region), p->overrides);
}

static tap_status reads_unheld(const plan *p, const tap_record *record, bool *does) {
    tap_region region;
    TAP_TRY(region_of(p, record, &region));
    for (size_t i = 0; i < region.input_count; i++) {
        const tap_finding *input = tap_survey_find(p->survey, region.inputs[i]->name);
        *does |= input && p->is_moved[input->record->index] && !input->fits;
    }
    return NULL;
}

tap_status tap_propose_remedy(const tap_lab *lab, tap_survey *survey, const tap_suspect *suspect,
                              size_t depth, tap_overrides *overrides) {
    const tap_trace *taps = &survey->outcome.taps;
    plan p = {lab, survey, TAP_NEW(&survey->arena, bool, taps->count), overrides};
    TAP_CHECK_ALLOC(p.is_moved);
    TAP_TRY(move_layer(&p, suspect->finding->record, depth));
    const size_t first = suspect->finding->record->index;
    for (size_t i = first + 1; !suspect->finding->fits && i < taps->count; i++) {
        bool must_move = false;
        TAP_TRY(reads_unheld(&p, taps->records[i], &must_move));
        if (must_move) {
            TAP_TRY(move_layer(&p, taps->records[i], 0));
        }
    }
    return NULL;
}
