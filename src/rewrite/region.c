#include "rewrite/region.h"

// Bits: the sides of the patch that need a value.
enum { BEFORE = 1, AFTER = 2 };

// Without a limit, an operand that a patch drops would be traced back to the graph's inputs.
enum { MOST_NODES = 64 };

typedef struct tracer {
    uint8_t *needs;                    // by value id
    const tap_node *nodes[MOST_NODES]; // latest first
    unsigned sides[MOST_NODES];
    size_t count;
} tracer;

static void need(tracer *t, tap_value *const *values, size_t count, unsigned sides) {
    for (size_t i = 0; i < count; i++) {
        if (values[i]) {
            t->needs[values[i]->id] |= (uint8_t)sides;
        }
    }
}

// Takes each node that gives a value which only one side needs. Every reader of that value has been
// visited by then, since the nodes are visited last to first.
static void trace_back(tracer *t, const tap_node *node) {
    for (; node && t->count < MOST_NODES; node = node->previous) {
        unsigned sides = 0;
        bool is_one_sided = false;
        for (size_t i = 0; i < node->output_count; i++) {
            const unsigned own = t->needs[node->outputs[i]->id];
            sides |= own;
            is_one_sided |= own == BEFORE || own == AFTER;
        }
        if (is_one_sided && node->op->evaluate) {
            t->nodes[t->count] = node;
            t->sides[t->count++] = sides;
            need(t, node->inputs, node->input_count, sides);
        }
    }
}

static tap_status import_side(const tracer *t, bool is_new, tap_graph *graph, tap_value **map) {
    for (size_t i = t->count; i-- > 0;) {
        if ((t->sides[i] == AFTER) == is_new) {
            TAP_CHECK_ALLOC(tap_graph_import_node(graph, t->nodes[i], map));
        }
    }
    return NULL;
}

static tap_status import_value(tap_graph *graph, const tap_value *value, tap_value **map,
                               tap_value **copy) {
    *copy = map[value->id] = map[value->id] ? map[value->id] : tap_graph_add_like(graph, value);
    TAP_CHECK_ALLOC(*copy);
    return NULL;
}

static tap_status import_results(const tap_node *root, const tap_patch_sides *sides,
                                 tap_value **map, tap_patch_region *region) {
    if (!sides->replacement) {
        TAP_TRY(import_value(region->graph, sides->before, map, region->before));
        return import_value(region->graph, sides->after, map, region->after);
    }
    // The replacement's outputs have the ids of the root's, and need values of their own.
    for (size_t i = 0; i < region->count; i++) {
        region->before[i] = map[root->outputs[i]->id];
        map[root->outputs[i]->id] = NULL;
    }
    const tap_node *copy = tap_graph_import_node(region->graph, sides->replacement, map);
    TAP_CHECK_ALLOC(copy);
    region->after = copy->outputs;
    return NULL;
}

tap_status tap_extract_region(const tap_graph *graph, const tap_node *root,
                              const tap_patch_sides *sides, tap_arena *arena,
                              tap_patch_region *region) {
    const tap_node *replacement = sides->replacement;
    const size_t count = replacement ? root->output_count : 1;
    tracer t = {TAP_NEW(arena, uint8_t, graph->value_count)};
    tap_value **map = TAP_NEW(arena, tap_value *, graph->value_count);
    *region = (tap_patch_region){tap_graph_create(arena), NULL, TAP_NEW(arena, tap_value *, count),
                                 TAP_NEW(arena, tap_value *, count), count};
    TAP_CHECK_ALLOC(t.needs && map && region->graph && region->before && region->after);
    need(&t, replacement ? root->outputs : &sides->before, count, BEFORE);
    need(&t, replacement ? replacement->inputs : &sides->after,
         replacement ? replacement->input_count : 1, AFTER);
    trace_back(&t, root);

    TAP_TRY(import_side(&t, false, region->graph, map));
    const tap_node *last_old = region->graph->last;
    TAP_TRY(import_side(&t, true, region->graph, map));
    TAP_TRY(import_results(root, sides, map, region));
    region->first_new = last_old ? last_old->next : region->graph->first;
    for (size_t id = 0; id < graph->value_count; id++) {
        if (map[id] && !map[id]->producer && !tap_is_constant(map[id])) {
            TAP_TRY(tap_graph_add_input(region->graph, map[id]));
        }
    }
    return NULL;
}
