#include "plan/resize.h"

#include <string.h>

// Each resize leaves a little behind in the plan's arena, so in the end a new plan is made.
enum { MOST_ADDED_BYTES = 1 << 20 };

// What became of one of the stage's nodes.
typedef struct planned_node {
    bool is_folded;
    tap_node *compiled; // in the partition, if it is there as it was and may be resized
} planned_node;

struct tap_resizer {
    tap_arena *arena;
    size_t arena_limit;
    const tap_partition *partition;
    tap_value *values;   // by the stage's value ids, as they were last planned
    planned_node *nodes; // in the stage's order
};

// A backend chooses the method for any other op by the shapes around it too, so a resized plan
// might round otherwise than a new one.
static bool may_resize(const tap_node *node) {
    return (node->op->flags & TAP_OP_KEEPS_CACHE) ||
           (node->op == &tap_op_reduce_sum && !tap_dtype_is_float(tap_output(node, 0)->dtype));
}

static bool are_same_values(tap_value *const *a, tap_value *const *b, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (a[i] && b[i] ? a[i]->name != b[i]->name || a[i]->uses != b[i]->uses ||
                               a[i]->is_output != b[i]->is_output
                         : a[i] != b[i]) {
            return false;
        }
    }
    return true;
}

static bool is_same_node(const tap_node *a, const tap_node *b) {
    return b && a->op == b->op && a->params == b->params && a->input_count == b->input_count &&
           a->output_count == b->output_count &&
           are_same_values(a->inputs, b->inputs, a->input_count) &&
           are_same_values(a->outputs, b->outputs, a->output_count);
}

// A graph's nodes get their ids in the order in which they are copied into it.
static tap_status find_compiled(tap_resizer *r, const tap_graph *planned) {
    const tap_graph *compiled = r->partition->subgraph.graph;
    tap_node **by_id = TAP_NEW(planned->arena, tap_node *, compiled->node_count);
    TAP_CHECK_ALLOC(by_id);
    TAP_EACH_NODE (node, compiled) {
        by_id[node->id] = node;
    }
    TAP_EACH_NODE (node, planned) {
        tap_node *copy = *by_id++;
        r->nodes[node->id].compiled = may_resize(node) && is_same_node(node, copy) ? copy : NULL;
    }
    return NULL;
}

static bool keeps_cache(const tap_graph *graph) {
    TAP_EACH_NODE (node, graph) {
        if ((node->op->flags & TAP_OP_KEEPS_CACHE) && node->output_count > 1) {
            return true;
        }
    }
    return false;
}

tap_status tap_resizer_create(const tap_stage *stage, const tap_static_stage *planned,
                              const tap_partition *partition, tap_arena *arena,
                              tap_resizer **resizer) {
    const tap_graph *original = stage->subgraph.graph;
    *resizer = NULL;
    if (!partition->backend->type->resize || planned->shown_count || !keeps_cache(planned->graph)) {
        return NULL;
    }
    tap_resizer *r = TAP_NEW(arena, tap_resizer, 1);
    tap_value *values = TAP_NEW(arena, tap_value, original->value_count);
    planned_node *nodes = TAP_NEW(arena, planned_node, planned->graph->node_count);
    TAP_CHECK_ALLOC(r && values && nodes);
    *r = (tap_resizer){arena, arena->capacity + MOST_ADDED_BYTES, partition, values, nodes};
    for (size_t id = 0; id < original->value_count; id++) {
        values[id] = planned->values[id] ? *planned->values[id] : (tap_value){0};
        values[id].producer = NULL;
    }
    TAP_EACH_NODE (node, original) {
        nodes++->is_folded = tap_is_constant(&values[node->outputs[0]->id]);
    }
    *resizer = r;
    return find_compiled(r, planned->graph);
}

// A resize that is worked out but not yet applied.
typedef struct trial {
    tap_resizer *resizer;
    tap_runtime *runtime;
    tap_value **changed;    // by the stage's value ids: what each has become, or NULL
    const tap_node **nodes; // in the stage's order: those that are to be compiled again, or NULL
    bool reaches_cache;
} trial;

static tap_status note_change(trial *t, size_t id, const tap_value *now) {
    const tap_value *old = &t->resizer->values[id];
    const bool is_same =
        old->tensor.dtype == now->tensor.dtype &&
        tap_shape_equal(&old->tensor.shape, &now->tensor.shape) &&
        (!tap_is_constant(old) || !tap_tensor_count(&old->tensor) ||
         memcmp(old->tensor.data, now->tensor.data, tap_tensor_bytes(&old->tensor)) == 0);
    if (!is_same) {
        t->changed[id] = tap_arena_copy(&t->runtime->planning_arena, now, sizeof *now);
        TAP_CHECK_ALLOC(t->changed[id]);
    }
    return NULL;
}

static tap_status try_inputs(trial *t, const tap_stage *stage) {
    const tap_graph *original = stage->subgraph.graph;
    for (size_t i = 0; i < original->input_count; i++) {
        const tap_tensor *given = &stage->subgraph.inputs[i]->tensor;
        tap_value now = t->resizer->values[original->inputs[i]->id];
        now.tensor = tap_tensor_plain(given->dtype, &given->shape);
        TAP_TRY(stage->is_keyed[i] ? tap_tensor_clone(given, t->resizer->arena, &now.tensor)
                                   : NULL);
        TAP_TRY(note_change(t, original->inputs[i]->id, &now));
    }
    return NULL;
}

static bool reads_a_change(const trial *t, const tap_node *node) {
    for (size_t i = 0; i < node->input_count; i++) {
        if (node->inputs[i] && t->changed[node->inputs[i]->id]) {
            return true;
        }
    }
    return false;
}

// Infers a copy of the node on the values as they would be, and evaluates it if it is folded.
static tap_status infer_again(trial *t, const tap_node *node, bool is_folded) {
    tap_arena *scratch = &t->runtime->planning_arena;
    tap_value *values = t->resizer->values;
    tap_node copy = *node;
    copy.inputs = TAP_NEW(scratch, tap_value *, node->input_count + node->output_count);
    tap_value *results = TAP_NEW(scratch, tap_value, node->output_count);
    TAP_CHECK_ALLOC(copy.inputs && results);
    copy.outputs = copy.inputs + node->input_count;
    for (size_t i = 0; i < node->input_count; i++) {
        if (node->inputs[i]) {
            tap_value *changed = t->changed[node->inputs[i]->id];
            copy.inputs[i] = changed ? changed : &values[node->inputs[i]->id];
        }
    }
    for (size_t i = 0; i < node->output_count; i++) {
        results[i] = values[node->outputs[i]->id];
        copy.outputs[i] = &results[i];
    }
    TAP_TRY(tap_node_infer(&copy));
    if (is_folded) {
        TAP_REQUIRE(tap_should_fold(&copy), "it is no longer folded");
        TAP_TRY(tap_node_fold(&copy, TAP_VALUE_FOLDED, t->resizer->arena,
                              &t->runtime->environment.temporaries));
    }
    for (size_t i = 0; i < node->output_count; i++) {
        TAP_TRY(note_change(t, node->outputs[i]->id, &results[i]));
    }
    return NULL;
}

// The plan of the scratch memory stays, so only the stage's outputs may change their sizes. An
// empty tensor may have been planned away.
static bool keeps_memory(const trial *t, const tap_node *node) {
    for (size_t i = 0; i < node->output_count; i++) {
        const tap_value *old = &t->resizer->values[node->outputs[i]->id];
        const tap_value *now = t->changed[node->outputs[i]->id];
        if (now && (!i || !old->is_output || old->tensor.dtype != now->tensor.dtype ||
                    !tap_tensor_count(&old->tensor) || !tap_tensor_count(&now->tensor))) {
            return false;
        }
    }
    return true;
}

// Fails if the plan cannot be resized.
static tap_status try_nodes(trial *t, const tap_graph *original) {
    size_t index = 0;
    for (const tap_node *node = original->first; node; node = node->next, index++) {
        const planned_node *planned = &t->resizer->nodes[index];
        if (!reads_a_change(t, node)) {
            continue;
        }
        TAP_REQUIRE(planned->is_folded || planned->compiled, "a node cannot be resized");
        TAP_TRY(infer_again(t, node, planned->is_folded));
        if (!planned->is_folded) {
            TAP_REQUIRE(keeps_memory(t, node), "the memory must be planned again");
            t->reaches_cache |= (node->op->flags & TAP_OP_KEEPS_CACHE) != 0;
            t->nodes[index] = node;
        }
    }
    TAP_REQUIRE(t->reaches_cache, "this is no step of a decoder");
    return NULL;
}

// The backend keeps the storage that it chose.
static void update(const trial *t, const tap_value *original, tap_value *value) {
    const tap_value *now = original ? t->changed[original->id] : NULL;
    if (now) {
        value->tensor.shape = now->tensor.shape;
        value->tensor.data = now->tensor.data;
    }
}

static tap_status apply(const trial *t, const tap_graph *original, tap_value *const *outputs) {
    const tap_resizer *r = t->resizer;
    for (size_t index = 0; index < original->node_count; index++) {
        const tap_node *node = t->nodes[index];
        if (node) {
            tap_node *compiled = r->nodes[index].compiled;
            for (size_t i = 0; i < node->input_count; i++) {
                update(t, node->inputs[i], compiled->inputs[i]);
            }
            for (size_t i = 0; i < node->output_count; i++) {
                update(t, node->outputs[i], compiled->outputs[i]);
            }
            TAP_TRY(r->partition->backend->type->resize(r->partition->executable, compiled));
        }
    }
    for (size_t i = 0; i < original->output_count; i++) {
        update(t, original->outputs[i], outputs[i]);
    }
    for (size_t id = 0; id < original->value_count; id++) {
        if (t->changed[id]) {
            r->values[id] = *t->changed[id];
        }
    }
    return NULL;
}

static bool keeps_types(const trial *t, const tap_graph *original) {
    for (size_t i = 0; i < original->input_count; i++) {
        const size_t id = original->inputs[i]->id;
        if (t->changed[id] && t->changed[id]->tensor.dtype != t->resizer->values[id].tensor.dtype) {
            return false;
        }
    }
    return true;
}

tap_status tap_resize(tap_resizer *resizer, tap_runtime *runtime, const tap_stage *stage,
                      tap_value *const *outputs, bool *is_resized) {
    const tap_graph *original = stage->subgraph.graph;
    tap_arena *scratch = &runtime->planning_arena;
    *is_resized = false;
    if (resizer->arena->capacity > resizer->arena_limit) {
        return NULL;
    }
    trial t = {resizer, runtime, TAP_NEW(scratch, tap_value *, original->value_count),
               TAP_NEW(scratch, const tap_node *, original->node_count)};
    TAP_CHECK_ALLOC(t.changed && t.nodes);
    tap_status status = try_inputs(&t, stage);
    status = status ? status : try_nodes(&t, original);
    *is_resized = !status && keeps_types(&t, original);
    // If the inputs are wrong, making a new plan will say so.
    tap_status_free(status);
    return *is_resized ? apply(&t, original, outputs) : NULL;
}
