#include "session/ahead.h"

#include <string.h>

#include "backends/qnn/export.h"
#include "plan/duties.h"
#include "plan/stages.h"
#include "plan/taps.h"

#define NOTHING_AHEAD "nothing can be built ahead, because "
#define WAY_OUT "run the model itself with --backend qnn"

tap_status tap_ahead_start(tap_ahead *ahead, const tap_model *model) {
    tap_arena *arena = &ahead->runtime->workshop;
    tap_piece *pieces = NULL;
    size_t count = 0;
    TAP_TRY(
        tap_overridden_graph(model, 0, NULL, ahead->runtime, arena, &ahead->edits, &ahead->graph));
    TAP_TRY(tap_assign_duties(ahead->graph));
    TAP_TRY(tap_cut_stages(ahead->graph, &pieces, &count));
    const tap_graph *first = pieces[0].graph;
    if (first->first->op->flags & TAP_OP_DYNAMIC) {
        return tap_fail(TAP_UNSUPPORTED,
                        NOTHING_AHEAD "only running node '%s' (%s) tells the shapes; " WAY_OUT,
                        first->first->name, first->first->op->name);
    }
    ahead->stage = (tap_stage){pieces[0], tap_find_keyed_inputs(first)};
    TAP_CHECK_ALLOC(ahead->stage.is_keyed);
    for (size_t i = 0; i < ahead->source->written_count; i++) {
        const tap_written_node *node = ahead->source->written[i];
        TAP_TRY(tap_map_put_name(&ahead->written, arena, node->name, (void *)node));
    }
    return NULL;
}

bool tap_ahead_needs_value(const tap_ahead *ahead, size_t input) {
    const tap_piece *piece = &ahead->stage.piece;
    for (size_t i = 0; i < piece->graph->input_count; i++) {
        if (piece->inputs[i] == ahead->graph->inputs[input]) {
            return ahead->stage.is_keyed[i];
        }
    }
    return false;
}

// One shape's work.
typedef struct build {
    tap_ahead *ahead;
    tap_arena *arena;
    tap_static_stage planned;
    tap_variant *variant;
    tap_aliases *aliases;
    tap_map given; // the names of what the graphs give, and of the known values
} build;

static bool is_on(const build *b, size_t source, const tap_backend *backend) {
    const char *placed = b->variant->placements[source].backend;
    return placed && strcmp(placed, backend->type->name) == 0;
}

static bool runs_on_cpu(const build *b, const tap_node *node) {
    return node->origin.count &&
           is_on(b, node->origin.sources[0]->index, b->ahead->runtime->fallback);
}

static tap_status add_known(build *b, const tap_value *value, const tap_tensor *contents,
                            tap_layer layer) {
    const tap_prebuilt_tensor known = {value->name, "", *contents, .is_helper = value->is_helper,
                                       .layer = layer};
    TAP_APPEND(b->arena, b->variant->known.at, b->variant->known.count, known);
    return tap_map_put_name(&b->given, b->arena, value->name, b);
}

static tap_status note_arithmetic(build *b, const tap_node *node) {
    for (size_t i = 0; i < node->output_count; i++) {
        const tap_value *value = b->planned.values[node->outputs[i]->id];
        if (tap_is_constant(value) && !value->is_copy) {
            TAP_TRY(add_known(b, value, &value->tensor, tap_producer_layer(value, node, "host")));
        }
    }
    return NULL;
}

// A node may read only the type of a tensor that never leaves the NPU. A zero will do for that.
static tap_status note_types(build *b, const tap_node *node) {
    static const double zero = 0;
    for (size_t i = 0; i < node->input_count; i++) {
        const tap_value *input = tap_has_input(node->op->type_inputs, i) ? node->inputs[i] : NULL;
        if (input && input->producer && !runs_on_cpu(b, input->producer) &&
            !tap_map_get_name(&b->given, input->name)) {
            const tap_dtype dtype = b->planned.values[input->id]->tensor.dtype;
            tap_tensor stand_in = tap_tensor_plain(dtype, &(tap_shape){0});
            stand_in.data = (void *)&zero;
            TAP_TRY(add_known(b, input, &stand_in, (tap_layer){input->name, "Constant"}));
        }
    }
    return NULL;
}

// Where several of the user's nodes did the same arithmetic, one now stands for all.
static tap_status note_aliases(build *b, const tap_node *node) {
    const bool may_be_shared =
        node->op->flags & (TAP_OP_CHEAP | TAP_OP_SHRINKS | TAP_OP_READS_SHAPE);
    for (size_t i = 0; may_be_shared && node->output_count == 1 && i < node->origin.count; i++) {
        const tap_written_node *written =
            tap_map_get_name(&b->ahead->written, node->origin.sources[i]->name);
        if (written && written->output_count == 1) {
            const tap_alias alias = {written->outputs[0]->name, node->outputs[0]->name};
            if (strcmp(alias.name, alias.original) != 0) {
                TAP_APPEND(b->arena, b->aliases->at, b->aliases->count, alias);
            }
        }
    }
    return NULL;
}

static tap_status note_nodes(build *b) {
    TAP_EACH_NODE (node, b->ahead->stage.piece.graph) {
        for (size_t i = 0; i < node->origin.count; i++) {
            b->variant->is_exact[node->origin.sources[i]->index] =
                node->duty == TAP_DUTY_EXACT || node->duty == TAP_DUTY_MOVED;
        }
        TAP_TRY(note_arithmetic(b, node));
        TAP_TRY(runs_on_cpu(b, node) ? note_types(b, node) : note_aliases(b, node));
    }
    return NULL;
}

// The file holds the CPU's nodes as the user wrote them, which would quantise these tensors again.
static tap_status note_widened(build *b) {
    const tap_edits *edits = &b->ahead->edits;
    if (edits->widened_in_body) {
        return tap_fail(TAP_UNSUPPORTED,
                        "a compiled file cannot widen '%s', which is inside a body; " WAY_OUT,
                        edits->widened_in_body);
    }
    for (size_t i = 0; i < edits->widened_count; i++) {
        const tap_value *value = edits->widened[i];
        const tap_node *clip = value->producer;
        tap_alias alias = {value->name, .constant = &value->tensor};
        if (clip) {
            alias = (tap_alias){value->name, clip->inputs[0]->name, tap_input(clip, 1),
                                tap_input(clip, 2)};
        }
        if (!tap_map_get_name(&b->given, value->name)) {
            TAP_APPEND(b->arena, b->aliases->at, b->aliases->count, alias);
        }
    }
    return NULL;
}

// A rescaling is there to keep nodes on the NPU, and the file has no place for one elsewhere.
static tap_status check_rescaled(const build *b) {
    const tap_options *options = &b->ahead->runtime->environment.options;
    const tap_onnx_model *source = b->ahead->source;
    for (size_t i = 0; i < options->override_count; i++) {
        const tap_override *override = &options->overrides[i];
        for (size_t n = 0; override->kind == TAP_RESCALE && n < source->source_count; n++) {
            if (strcmp(source->sources[n]->name, override->name) == 0 &&
                !is_on(b, n, b->ahead->runtime->target)) {
                return tap_fail(TAP_UNSUPPORTED,
                                "an override rescales node '%s', which is not built ahead for the "
                                "NPU; move the nodes to the CPU instead of rescaling them",
                                override->name);
            }
        }
    }
    return NULL;
}

static tap_status add_graph(build *b, const tap_partition *partition) {
    tap_ahead *ahead = b->ahead;
    tap_prebuilt graph;
    TAP_TRY(tap_qnn_export_partition(partition, !ahead->shares_weights, b->arena, &graph));
    TAP_APPEND(b->arena, b->variant->graphs, b->variant->graph_count, graph);
    TAP_APPEND(b->arena, ahead->made, ahead->made_count, partition);
    for (size_t i = 0; i < partition->piece.graph->output_count; i++) {
        TAP_TRY(tap_map_put_name(&b->given, b->arena, partition->piece.outputs[i]->name, b));
    }
    return NULL;
}

static tap_status explain_empty(const build *b) {
    const tap_onnx_model *source = b->ahead->source;
    for (size_t i = 0; i < source->source_count; i++) {
        if (is_on(b, i, b->ahead->runtime->fallback)) {
            return tap_fail(TAP_UNSUPPORTED,
                            NOTHING_AHEAD "no node of known shape can run on the NPU ('%s' cannot "
                                          "because %s); " WAY_OUT,
                            source->sources[i]->name, b->variant->placements[i].reason);
        }
    }
    return tap_fail(TAP_UNSUPPORTED,
                    NOTHING_AHEAD "all that the input shapes decide is shape arithmetic; " WAY_OUT);
}

tap_status tap_ahead_build(tap_ahead *ahead, const tap_tensor *const *inputs, tap_variant *variant,
                           tap_aliases *aliases) {
    tap_runtime *runtime = ahead->runtime;
    build b = {ahead, &runtime->workshop, .variant = variant, .aliases = aliases};
    variant->placements = TAP_NEW(b.arena, tap_placement, ahead->source->source_count);
    variant->is_exact = TAP_NEW(b.arena, bool, ahead->source->source_count);
    TAP_CHECK_ALLOC(variant->placements && variant->is_exact);
    runtime->placements = variant->placements;
    for (size_t i = 0; i < ahead->graph->input_count; i++) {
        ahead->graph->inputs[i]->tensor = *inputs[i];
    }
    tap_partition *partitions = NULL;
    size_t count = 0;
    TAP_TRY(tap_specialize(runtime, &ahead->stage, b.arena, &b.planned));
    TAP_TRY(tap_compile_partitions(runtime, b.planned.graph, b.arena, &partitions, &count));
    tap_status status = NULL;
    for (size_t i = 0; i < count && !status; i++) {
        status = partitions[i].backend == runtime->target ? add_graph(&b, &partitions[i]) : NULL;
    }
    tap_release_partitions(partitions, count);
    TAP_TRY(status);
    TAP_TRY(variant->graph_count ? note_nodes(&b) : explain_empty(&b));
    TAP_TRY(check_rescaled(&b));
    return note_widened(&b);
}
