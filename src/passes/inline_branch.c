#include "base/map.h"
#include "passes/fold_structure.h"

typedef struct inliner {
    tap_graph *graph;
    tap_node *branching;
    tap_value **map; // by the id of each of the branch's values
    tap_map names;   // of the graph's own tensors
    tap_arena scratch;
} inliner;

static tap_status note_names(inliner *in, tap_value *const *values, size_t count) {
    for (size_t i = 0; i < count; i++) {
        TAP_TRY(tap_map_put_name(&in->names, &in->scratch, values[i]->name, in));
    }
    return NULL;
}

// Two bodies may each have a tensor of one name, and one graph may not.
static tap_status copy_value(inliner *in, const tap_value *value, tap_value **copy) {
    *copy = tap_graph_add_like(in->graph, value);
    TAP_CHECK_ALLOC(*copy);
    (*copy)->is_copy = false;
    if (value->is_copy || tap_map_get_name(&in->names, value->name)) {
        (*copy)->name =
            tap_arena_format(in->graph->arena, "%s/%s", in->branching->name, value->name);
        (*copy)->is_helper = true;
        TAP_CHECK_ALLOC((*copy)->name);
    }
    return NULL;
}

static tap_status copy_list(inliner *in, tap_value ***list, size_t count) {
    tap_value **copies = TAP_NEW(&in->scratch, tap_value *, count);
    TAP_CHECK_ALLOC(copies);
    for (size_t i = 0; i < count; i++) {
        const tap_value *value = (*list)[i];
        TAP_TRY(value && !in->map[value->id] ? copy_value(in, value, &in->map[value->id]) : NULL);
        copies[i] = value ? in->map[value->id] : NULL;
    }
    *list = copies;
    return NULL;
}

static tap_status inline_body(inliner *in, size_t index) {
    tap_node *node = in->branching;
    const tap_graph *body = node->bodies[index];
    in->map = TAP_NEW(&in->scratch, tap_value *, body->value_count);
    TAP_CHECK_ALLOC(in->map);
    TAP_TRY(note_names(in, in->graph->inputs, in->graph->input_count));
    TAP_EACH_NODE (each, in->graph) {
        TAP_TRY(note_names(in, each->outputs, each->output_count));
    }
    tap_value **captured = node->inputs + 1 + (index ? node->bodies[0]->capture_count : 0);
    for (size_t i = 0; i < body->input_count; i++) {
        in->map[body->inputs[i]->id] = captured[i];
    }
    TAP_EACH_NODE (inner, body) {
        tap_node copy = *inner;
        TAP_TRY(copy_list(in, &copy.inputs, copy.input_count));
        TAP_TRY(copy_list(in, &copy.outputs, copy.output_count));
        TAP_CHECK_ALLOC(tap_graph_add_node(in->graph, &copy, node));
    }
    tap_node *next = node->next;
    tap_graph_remove_node(in->graph, node);
    for (size_t i = 0; i < node->output_count; i++) {
        const tap_node copy = {
            &tap_op_identity,  NULL, node->name, node->origin, &in->map[body->outputs[i]->id],
            &node->outputs[i], 1,    1};
        TAP_CHECK_ALLOC(tap_graph_add_node(in->graph, &copy, next));
    }
    return NULL;
}

tap_status tap_inline_branch(tap_graph *graph, tap_node *node) {
    const tap_value *condition = node->op == &tap_op_if ? node->inputs[0] : NULL;
    if (!tap_is_constant(condition) || tap_tensor_count(&condition->tensor) != 1) {
        return NULL;
    }
    inliner in = {graph, node};
    tap_status status = inline_body(&in, tap_int_at(&condition->tensor, 0) ? 0 : 1);
    tap_arena_release(&in.scratch);
    return status;
}
