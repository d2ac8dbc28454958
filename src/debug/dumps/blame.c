#include "debug/dumps/blame.h"

#include <math.h>

#include "debug/diagnosis/diagnosis.h"
#include "debug/dumps/foreign.h"
#include "debug/search/candidate_fix.h"
#include "debug/verdict.h"

// The most nodes that a backend fuses into one layer: those of a normalisation written as
// primitives.
enum { MOST_FUSED_NODES = 9 };

typedef struct charges {
    const tap_debug_context *context;
    const tap_dump_reader *dump_reader;
    tap_sample_analysis *analysis;
    tap_report *report;
    tap_culprit *culprits;
    tap_overrides candidate_fix;
} charges;

static bool has_only_outputs(const charges *c) {
    const tap_outcome *outcome = &c->analysis->outcome;
    for (size_t i = 0; i < outcome->taps.count; i++) {
        if (c->analysis->layer_metrics[i].reference &&
            !tap_trace_find(&outcome->outputs, outcome->taps.records[i]->name)) {
            return false;
        }
    }
    return true;
}

static bool stands_for(const tap_layer *layer, const tap_node *node) {
    for (size_t i = 0; node->origin.count && i < layer->source_count; i++) {
        if (layer->sources[i] == node->origin.sources[0]) {
            return true;
        }
    }
    return false;
}

// Whether the nodes that lead to a suspect's tensor may be one layer on the target. If the dump was
// filtered, only its manifest can say so.
static bool is_one_layer(const tap_suspect *suspect, bool is_sparse) {
    size_t unseen = 0;
    size_t products = 0;
    for (size_t i = 0; i < suspect->layer_nodes.node_count; i++) {
        const tap_node *node = suspect->layer_nodes.nodes[i];
        unseen += tap_computes(node) && !stands_for(&suspect->measured->record->layer, node);
        products += tap_is_product(node);
    }
    return !unseen || (!is_sparse && products <= 1 && unseen < MOST_FUSED_NODES);
}

static const char *tell_of_gap(const charges *c, const tap_suspect *suspect, bool only_outputs) {
    const tap_layer_nodes *layer_nodes = &suspect->layer_nodes;
    const char *way_out = c->dump_reader->dump.kind == TAP_DUMP_NET_RUN
                              ? "run qnn-net-run with --debug"
                              : "dump every tensor, from a debug build";
    return tap_arena_format(c->context->arena,
                            "'%s' is wrong, but no layer can be named: the dump holds %s the %zu "
                            "nodes from '%s' to '%s'; %s",
                            suspect->measured->record->name,
                            only_outputs ? "only outputs, and nothing inside" : "nothing inside",
                            layer_nodes->node_count, layer_nodes->nodes[0]->name,
                            layer_nodes->nodes[layer_nodes->node_count - 1]->name, way_out);
}

static bool reads_model_input(const tap_layer_nodes *layer_nodes) {
    for (size_t i = 0; i < layer_nodes->input_count; i++) {
        if (!layer_nodes->inputs[i]->producer) {
            return true;
        }
    }
    return false;
}

static tap_status charge(charges *c, const tap_suspect *suspect) {
    const tap_debug_context *context = c->context;
    if (tap_moves_node(c->candidate_fix,
                       tap_main_source(suspect->measured->record, &suspect->layer_nodes))) {
        return NULL;
    }
    tap_culprit culprit;
    TAP_TRY(tap_diagnose(context, c->analysis, suspect, &culprit));
    TAP_APPEND(context->arena, c->culprits, c->report->culprit_count, culprit);
    c->report->culprits = c->culprits;
    if (!c->dump_reader->holds_inputs && reads_model_input(&suspect->layer_nodes)) {
        TAP_TRY(tap_report_note(context, c->report,
                                "'%s' reads an input that the dump does not hold, so it would look "
                                "the same if the target had been fed something else",
                                culprit.node->name));
    }
    const size_t depth = tap_starts_earlier(c->analysis, suspect);
    return tap_propose_fix(context, c->analysis, suspect, depth, &c->candidate_fix);
}

// Masks the layers outside `among` before searching. Otherwise an earlier fault in one of them
// would make faults in `among` look like propagated error.
static tap_status find_suspects(const charges *c, const tap_map *among, tap_suspects *suspects) {
    tap_sample_analysis *analysis = c->analysis;
    const size_t count = analysis->outcome.taps.count;
    const tap_record **references = TAP_NEW(&analysis->arena, const tap_record *, count);
    TAP_CHECK_ALLOC(references);
    for (size_t i = 0; i < count; i++) {
        tap_layer_metrics *measured = &analysis->layer_metrics[i];
        references[i] = measured->reference;
        if (among && !tap_map_get_name(among, measured->record->name)) {
            measured->reference = NULL;
        }
    }
    tap_status status = tap_find_suspects(c->context, analysis, analysis->error, false, suspects);
    for (size_t i = 0; i < count; i++) {
        analysis->layer_metrics[i].reference = references[i];
    }
    return status;
}

tap_status tap_blame_from_dump(const tap_debug_context *context, const tap_dump_reader *dump_reader,
                               tap_sample_analysis *analysis, const tap_map *among,
                               tap_report *report, const char **doubt) {
    charges c = {context, dump_reader, analysis, report};
    const bool only_outputs = has_only_outputs(&c);
    tap_suspects suspects;
    TAP_TRY(find_suspects(&c, among, &suspects));
    for (const tap_suspect *s = suspects.at; s && s < suspects.at + suspects.count; s++) {
        if (is_one_layer(s, only_outputs || dump_reader->dump.filter)) {
            TAP_TRY(charge(&c, s));
        } else if (!*doubt) {
            *doubt = tell_of_gap(&c, s, only_outputs);
            TAP_CHECK_ALLOC(*doubt);
        }
    }
    if (report->culprit_count) {
        const tap_fix fix = {false, c.candidate_fix.at, c.candidate_fix.count, NAN};
        report->fix = tap_arena_copy(context->arena, &fix, sizeof fix);
        TAP_CHECK_ALLOC(report->fix);
    }
    return report->culprit_count && *doubt ? tap_report_note(context, report, "%s", *doubt) : NULL;
}
