#include "graph/graph.h"

typedef struct sighting {
    const tap_value *value; // set once the value is available
    uint32_t uses;
} sighting;

static tap_status broken(const char *what, const tap_value *value) {
    return tap_fail(TAP_INTERNAL, "tensor '%s' %s; please report this bug", value->name, what);
}

static tap_status use(sighting *sightings, const tap_value *value) {
    if (tap_is_constant(value) && !sightings[value->id].value) {
        sightings[value->id].value = value;
    }
    if (sightings[value->id].value != value) {
        return broken("is used before it is produced", value);
    }
    sightings[value->id].uses++;
    return NULL;
}

static tap_status verify_node(sighting *sightings, const tap_node *node) {
    for (size_t i = 0; i < node->input_count; i++) {
        if (node->inputs[i]) {
            TAP_TRY(use(sightings, node->inputs[i]));
        }
    }
    for (size_t i = 0; i < node->output_count; i++) {
        const tap_value *output = node->outputs[i];
        if (sightings[output->id].value || output->producer != node || tap_is_constant(output)) {
            return broken("does not have exactly one producer", output);
        }
        sightings[output->id].value = output;
    }
    for (size_t b = 0; b < node->body_count; b++) {
        TAP_TRY(tap_graph_verify(node->bodies[b]));
    }
    return NULL;
}

static tap_status verify(const tap_graph *graph, tap_arena *scratch) {
    sighting *sightings = TAP_NEW(scratch, sighting, graph->value_count);
    TAP_CHECK_ALLOC(sightings);
    for (size_t i = 0; i < graph->input_count; i++) {
        sightings[graph->inputs[i]->id].value = graph->inputs[i];
    }
    TAP_EACH_NODE (node, graph) {
        TAP_TRY_IN(verify_node(sightings, node), "node '%s'", node->name);
    }
    for (size_t i = 0; i < graph->output_count; i++) {
        if (!graph->outputs[i]->producer) {
            return broken("is an output with no producer", graph->outputs[i]);
        }
        TAP_TRY(use(sightings, graph->outputs[i]));
    }
    for (size_t id = 0; id < graph->value_count; id++) {
        if (sightings[id].value && sightings[id].value->uses != sightings[id].uses) {
            return broken("has a wrong count of uses", sightings[id].value);
        }
    }
    return NULL;
}

tap_status tap_graph_verify(const tap_graph *graph) {
    tap_arena scratch = {0};
    tap_status status = verify(graph, &scratch);
    tap_arena_release(&scratch);
    return status;
}
