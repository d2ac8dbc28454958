#include "debug/search/candidate_fix.h"

#include <string.h>

#include "debug/diagnosis/diagnosis.h"

typedef struct plan {
    const tap_debug_context *context;
    tap_sample_analysis *analysis;
    bool *is_moved; // by layer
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

tap_status tap_move_node(const tap_debug_context *context, const tap_source *node,
                         tap_overrides *overrides) {
    if (node && !tap_moves_node(*overrides, node)) {
        const tap_override move = {TAP_ON_CPU, node->name};
        TAP_APPEND(context->arena, overrides->at, overrides->count, move);
    }
    return NULL;
}

static tap_status region_of(const plan *p, const tap_record *record, tap_layer_nodes *layer_nodes) {
    return tap_find_layer_nodes(&p->context->graph_index, &p->analysis->outcome.taps, record->name,
                                &p->analysis->arena, layer_nodes);
}

static tap_status move_layer(plan *p, const tap_record *record, size_t depth) {
    tap_layer_nodes layer_nodes;
    TAP_TRY(region_of(p, record, &layer_nodes));
    p->is_moved[record->index] = true;
    for (size_t i = 0; depth && i < layer_nodes.input_count; i++) {
        const tap_layer_metrics *input =
            tap_analysis_find(p->analysis, layer_nodes.inputs[i]->name);
        if (input && input->reference && !p->is_moved[input->record->index]) {
            TAP_TRY(move_layer(p, input->record, depth - 1));
        }
    }
    return tap_move_node(p->context, tap_main_source(record, &layer_nodes), p->overrides);
}

static tap_status reads_unheld(const plan *p, const tap_record *record, bool *does) {
    tap_layer_nodes layer_nodes;
    TAP_TRY(region_of(p, record, &layer_nodes));
    for (size_t i = 0; i < layer_nodes.input_count; i++) {
        const tap_layer_metrics *input =
            tap_analysis_find(p->analysis, layer_nodes.inputs[i]->name);
        *does |= input && p->is_moved[input->record->index] && !input->fits;
    }
    return NULL;
}

tap_status tap_propose_fix(const tap_debug_context *context, tap_sample_analysis *analysis,
                           const tap_suspect *suspect, size_t depth, tap_overrides *overrides) {
    const tap_trace *taps = &analysis->outcome.taps;
    plan p = {context, analysis, TAP_NEW(&analysis->arena, bool, taps->count), overrides};
    TAP_CHECK_ALLOC(p.is_moved);
    TAP_TRY(move_layer(&p, suspect->measured->record, depth));
    const size_t first = suspect->measured->record->index;
    for (size_t i = first + 1; !suspect->measured->fits && i < taps->count; i++) {
        bool must_move = false;
        TAP_TRY(reads_unheld(&p, taps->records[i], &must_move));
        if (must_move) {
            TAP_TRY(move_layer(&p, taps->records[i], 0));
        }
    }
    return NULL;
}
