#include "passes/layout.h"

typedef struct propagation {
    const tap_rewriter *rewriter;
    tap_graph *graph;
    tap_value **twins; // by id, for original values: the latest copy in the other layout
} propagation;

static tap_status add_convert(tap_graph *graph, const tap_node *owner, tap_value *from,
                              tap_value *to, tap_node *before) {
    const tap_node convert = {
        .op = &tap_op_convert,
        .params = tap_arena_copy(graph->arena, &to->tensor.shape.rank, sizeof(int)),
        .name = owner->name,
        .origin = owner->origin,
        .constraint = owner->constraint,
        .inputs = &from,
        .input_count = 1,
        .outputs = &to,
        .output_count = 1,
    };
    TAP_CHECK_ALLOC(convert.params && tap_graph_add_node(graph, &convert, before));
    return NULL;
}

// The same values in another layout, with the same encoding.
static tap_value *add_twin(tap_graph *graph, const tap_node *node, const char *side, size_t index,
                           tap_layout layout, const tap_tensor *like) {
    const char *role =
        tap_arena_format(graph->arena, "%s_%zu_%s", side, index, tap_layout_name(layout));
    tap_value *twin = role ? tap_graph_add_helper(graph, node, role) : NULL;
    if (twin) {
        twin->tensor = tap_tensor_plain(like->dtype, &like->shape);
        twin->tensor.storage = like->storage.scale != 0 ? like->storage : twin->tensor.storage;
        twin->tensor.storage.layout = layout;
    }
    return twin;
}

static tap_status convert_input(propagation *p, tap_node *node, size_t index, tap_layout layout) {
    tap_value *value = node->inputs[index];
    // An operand that broadcasts needs the output's rank before its channels can move.
    const int rank = layout == TAP_LAYOUT_ONNX ? 0 : tap_output(node, 0)->shape.rank;
    const tap_shape shape = tap_shape_pad(&value->tensor.shape, rank);
    if (value->tensor.storage.layout == layout && shape.rank == value->tensor.shape.rank) {
        return NULL;
    }
    tap_value **twin = &p->twins[value->id];
    if (!*twin || (*twin)->tensor.storage.layout != layout ||
        (*twin)->tensor.shape.rank != shape.rank) {
        *twin = add_twin(p->graph, node, "input", index, layout, &value->tensor);
        TAP_CHECK_ALLOC(*twin);
        (*twin)->tensor.shape = shape;
        TAP_TRY(add_convert(p->graph, node, value, *twin, node));
    }
    return tap_patch_input(p->rewriter, "convert layout", node, index, *twin);
}

// The graph's output keeps its name and layout; the node now writes a helper.
static tap_status convert_output(propagation *p, tap_node *node, size_t index) {
    tap_value *output = node->outputs[index];
    tap_value *twin =
        add_twin(p->graph, node, "output", index, TAP_LAYOUT_CHANNELS_LAST, &output->tensor);
    TAP_CHECK_ALLOC(twin);
    node->outputs[index] = twin;
    twin->producer = node;
    p->twins[output->id] = twin;
    return add_convert(p->graph, node, twin, output, node->next);
}

static bool shares_layout(const tap_node *node, tap_layout_rule rule, size_t input) {
    return node->inputs[input] &&
           (rule.inputs == TAP_EVERY_INPUT || tap_has_input(rule.inputs, input));
}

static tap_layout choose_layout(const tap_node *node, tap_layout_rule rule) {
    bool is_channels_last = rule.is_required;
    for (size_t i = 0; i < node->input_count; i++) {
        is_channels_last |= shares_layout(node, rule, i) &&
                            tap_input(node, i)->storage.layout == TAP_LAYOUT_CHANNELS_LAST &&
                            tap_input(node, i)->shape.rank == tap_output(node, 0)->shape.rank;
    }
    return is_channels_last ? TAP_LAYOUT_CHANNELS_LAST : TAP_LAYOUT_ONNX;
}

static tap_status visit(propagation *p, tap_node *node, tap_layout_rule rule) {
    const tap_layout layout = choose_layout(node, rule);
    for (size_t i = 0; i < node->input_count; i++) {
        // A single element is the same in every layout and at every rank.
        const bool is_scalar = tap_is_constant(node->inputs[i]) && !rule.is_required &&
                               tap_tensor_count(tap_input(node, i)) == 1;
        if (node->inputs[i] && !is_scalar && !tap_has_input(rule.as_given, i)) {
            TAP_TRY(
                convert_input(p, node, i, shares_layout(node, rule, i) ? layout : TAP_LAYOUT_ONNX));
        }
    }
    for (size_t i = 0; i < node->output_count; i++) {
        if (layout == TAP_LAYOUT_CHANNELS_LAST && node->outputs[i]->is_output) {
            TAP_TRY(convert_output(p, node, i));
        }
        tap_output(node, i)->storage.layout = layout;
    }
    return NULL;
}

tap_status tap_propagate_layout(const tap_rewriter *rewriter,
                                tap_layout_rule (*rule_for)(const tap_node *)) {
    tap_graph *graph = rewriter->graph;
    propagation p = {rewriter, graph, TAP_NEW(graph->arena, tap_value *, graph->value_count)};
    TAP_CHECK_ALLOC(p.twins);
    TAP_EACH_NODE (node, graph) {
        if (node->op != &tap_op_convert) {
            TAP_TRY(visit(&p, node, rule_for(node)));
        }
    }
    return NULL;
}
