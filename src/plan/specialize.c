#include "plan/specialize.h"

#include "graph/edit.h"
#include "ops/quantized/linear.h"

// Cheap nodes that the key determines are folded too, up to this size, even if no shape needs
// them: position ids and masks are integer work that an NPU does badly or not at all.
enum { LARGEST_OPTIONAL_FOLD = 4096 };

bool tap_should_fold(const tap_node *node) {
    if (node->constraint == TAP_ON_HOST) {
        return true;
    }
    if (!(node->op->flags & (TAP_OP_CHEAP | TAP_OP_SHRINKS)) || !tap_node_is_foldable(node)) {
        return false;
    }
    size_t count = 0;
    for (size_t i = 0; i < node->output_count; i++) {
        count += tap_tensor_count(tap_output(node, i));
    }
    return count <= LARGEST_OPTIONAL_FOLD || (node->op->flags & TAP_OP_VIEW);
}

// An NPU holds no empty tensor, and computes positions badly, so more is folded for it: whatever
// has no result, and whatever but a product reads nothing that may change.
static bool should_fold_for_npu(const tap_node *node) {
    enum { LARGEST_FOLD = 1 << 22 };
    size_t count = 0;
    for (size_t i = 0; i < node->output_count; i++) {
        count += tap_tensor_count(tap_output(node, i));
    }
    bool is_known = !(node->op->flags & TAP_OP_NEVER_FOLD) && count <= LARGEST_FOLD &&
                    !(node->op->flops && node->op->flops(node) > 0);
    for (size_t i = 0; i < node->input_count; i++) {
        const tap_value *input = node->inputs[i];
        is_known &= !input || tap_is_constant(input) || !tap_tensor_count(&input->tensor);
    }
    return node->op->evaluate && (is_known || !count);
}

static bool should_show(const tap_options *options, const tap_node *node) {
    bool is_shown = options->no_fusion && node->origin.count;
    for (size_t i = 0; i < node->output_count; i++) {
        is_shown |= node->outputs[i]->is_model_output;
    }
    return is_shown && options->observer.on_tensor;
}

static tap_status add_input(tap_graph *graph, const tap_value *inner, const tap_tensor *given,
                            bool is_keyed, tap_arena *arena, tap_value **value) {
    *value = tap_graph_add_like(graph, inner);
    TAP_CHECK_ALLOC(*value);
    (*value)->tensor = tap_tensor_plain(given->dtype, &given->shape);
    if (!is_keyed) {
        return tap_graph_add_input(graph, *value);
    }
    (*value)->kind = TAP_VALUE_FOLDED;
    TAP_TRY_IN(tap_tensor_clone(given, arena, &(*value)->tensor), "tensor '%s'", inner->name);
    return NULL;
}

static tap_status add_node(tap_runtime *runtime, tap_static_stage *result, const tap_node *original,
                           tap_value **map, tap_arena *arena) {
    tap_graph *graph = result->graph;
    tap_node *node = tap_graph_import_node(graph, original, map);
    TAP_CHECK_ALLOC(node);
    TAP_TRY(tap_node_infer(node));
    tap_mark_float_codes(node);
    for (size_t i = 0; node->op->type_inputs && i < node->input_count; i++) {
        if (tap_has_input(node->op->type_inputs, i)) {
            tap_node_set_input(node, i, NULL);
        }
    }
    if (!tap_should_fold(node) &&
        !(runtime->target != runtime->fallback && should_fold_for_npu(node))) {
        return NULL;
    }
    TAP_TRY(tap_node_fold(node, TAP_VALUE_FOLDED, arena, &runtime->environment.temporaries));
    tap_graph_remove_node(graph, node);
    tap_place(runtime, node, (tap_placement){"host", "shape arithmetic"});
    if (should_show(&runtime->environment.options, node)) {
        TAP_APPEND(arena, result->shown, result->shown_count, node);
    }
    return NULL;
}

tap_status tap_specialize(tap_runtime *runtime, const tap_stage *stage, tap_arena *arena,
                          tap_static_stage *result) {
    const tap_graph *original = stage->subgraph.graph;
    *result = (tap_static_stage){
        .graph = tap_graph_create(&runtime->planning_arena),
        .inputs = TAP_NEW(arena, tap_value *, original->input_count),
        .outputs = TAP_NEW(arena, tap_value *, original->output_count),
    };
    tap_value **map = result->values =
        TAP_NEW(&runtime->planning_arena, tap_value *, original->value_count);
    TAP_CHECK_ALLOC(result->graph && result->inputs && result->outputs && map);
    for (size_t i = 0; i < original->input_count; i++) {
        TAP_TRY(add_input(result->graph, original->inputs[i], &stage->subgraph.inputs[i]->tensor,
                          stage->is_keyed[i], arena, &result->inputs[i]));
        map[original->inputs[i]->id] = result->inputs[i];
    }
    TAP_EACH_NODE (node, original) {
        TAP_TRY(add_node(runtime, result, node, map, arena));
    }
    for (size_t i = 0; i < original->output_count; i++) {
        result->outputs[i] = map[original->outputs[i]->id];
        if (!tap_is_constant(result->outputs[i])) {
            TAP_TRY(tap_graph_add_output(result->graph, result->outputs[i]));
        }
    }
    // With fusion off, a tap should see even a tensor whose shape was all that anything read.
    if (!runtime->environment.options.no_fusion) {
        tap_graph_prune(result->graph);
    }
    return NULL;
}
