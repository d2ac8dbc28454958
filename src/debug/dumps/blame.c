#include "debug/dumps/blame.h"

#include <math.h>

#include "debug/diagnosis/diagnosis.h"
#include "debug/diagnosis/remedy.h"
#include "debug/dumps/foreign.h"
#include "debug/verdict.h"

// As many as a normalisation that is spelled out, which is the most that backends fuse.
enum { MOST_FUSED_NODES = 9 };

typedef struct charges {
    const tap_lab *lab;
    const tap_witness *witness;
    tap_survey *survey;
    tap_report *report;
    tap_culprit *culprits;
    tap_overrides remedy;
} charges;

static bool has_only_outputs(const charges *c) {
    const tap_outcome *outcome = &c->survey->outcome;
    for (size_t i = 0; i < outcome->taps.count; i++) {
        if (c->survey->findings[i].reference &&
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

// Whether the nodes behind a suspect's tensor may be one layer of the target's. Where tensors were
// left out on purpose, only the dump's own word for that counts.
static bool is_one_layer(const tap_suspect *suspect, bool is_sparse) {
    size_t unseen = 0;
    size_t products = 0;
    for (size_t i = 0; i < suspect->region.node_count; i++) {
        const tap_node *node = suspect->region.nodes[i];
        unseen += tap_computes(node) && !stands_for(&suspect->finding->record->layer, node);
        products += tap_is_product(node);
    }
    return !unseen || (!is_sparse && products <= 1 && unseen < MOST_FUSED_NODES);
}

static const char *tell_of_gap(const charges *c, const tap_suspect *suspect, bool only_outputs) {
    const tap_region *region = &suspect->region;
    const char *way_out = c->witness->dump.kind == TAP_DUMP_NET_RUN
                              ? "run qnn-net-run with --debug"
                              : "dump every tensor, from a debug build";
    return tap_arena_format(c->lab->arena,
                            "'%s' is wrong, but no layer can be named: the dump holds %s the %zu "
                            "nodes from '%s' to '%s'; %s",
                            suspect->finding->record->name,
                            only_outputs ? "only outputs, and nothing inside" : "nothing inside",
                            region->node_count, region->nodes[0]->name,
                            region->nodes[region->node_count - 1]->name, way_out);
}

static bool reads_model_input(const tap_region *region) {
    for (size_t i = 0; i < region->input_count; i++) {
        if (!region->inputs[i]->producer) {
            return true;
        }
    }
    return false;
}

static tap_status charge(charges *c, const tap_suspect *suspect) {
    const tap_lab *lab = c->lab;
    if (tap_moves_node(c->remedy, tap_main_source(suspect->finding->record, &suspect->region))) {
        return NULL;
    }
    tap_culprit culprit;
    TAP_TRY(tap_diagnose(lab, c->survey, suspect, &culprit));
    TAP_APPEND(lab->arena, c->culprits, c->report->culprit_count, culprit);
    c->report->culprits = c->culprits;
    if (!c->witness->holds_inputs && reads_model_input(&suspect->region)) {
        TAP_TRY(tap_report_note(lab, c->report,
                                "'%s' reads an input that the dump does not hold, so it would look "
                                "the same if the target had been fed something else",
                                culprit.node->name));
    }
    const size_t depth = tap_starts_earlier(c->survey, suspect);
    return tap_propose_remedy(lab, c->survey, suspect, depth, &c->remedy);
}

// The others are hidden from the search rather than dropped after it, where an earlier fault among
// them would pass those that matter off as its victims.
static tap_status find_suspects(const charges *c, const tap_map *among, tap_suspects *suspects) {
    tap_survey *survey = c->survey;
    const size_t count = survey->outcome.taps.count;
    const tap_record **references = TAP_NEW(&survey->arena, const tap_record *, count);
    TAP_CHECK_ALLOC(references);
    for (size_t i = 0; i < count; i++) {
        tap_finding *finding = &survey->findings[i];
        references[i] = finding->reference;
        if (among && !tap_map_get_name(among, finding->record->name)) {
            finding->reference = NULL;
        }
    }
    tap_status status = tap_find_suspects(c->lab, survey, survey->error, false, suspects);
    for (size_t i = 0; i < count; i++) {
        survey->findings[i].reference = references[i];
    }
    return status;
}

tap_status tap_blame_from_dump(const tap_lab *lab, const tap_witness *witness, tap_survey *survey,
                               const tap_map *among, tap_report *report, const char **doubt) {
    charges c = {lab, witness, survey, report};
    const bool only_outputs = has_only_outputs(&c);
    tap_suspects suspects;
    TAP_TRY(find_suspects(&c, among, &suspects));
    for (const tap_suspect *s = suspects.at; s && s < suspects.at + suspects.count; s++) {
        if (is_one_layer(s, only_outputs || witness->dump.filter)) {
            TAP_TRY(charge(&c, s));
        } else if (!*doubt) {
            *doubt = tell_of_gap(&c, s, only_outputs);
            TAP_CHECK_ALLOC(*doubt);
        }
    }
    if (report->culprit_count) {
        const tap_fix fix = {false, c.remedy.at, c.remedy.count, NAN};
        report->fix = tap_arena_copy(lab->arena, &fix, sizeof fix);
        TAP_CHECK_ALLOC(report->fix);
    }
    return report->culprit_count && *doubt ? tap_report_note(lab, report, "%s", *doubt) : NULL;
}
