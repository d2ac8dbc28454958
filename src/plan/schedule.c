#include "plan/schedule.h"

#include <stdlib.h>

#include "plan/memory.h"
#include "plan/sharing.h"
#include "plan/taps.h"

typedef struct schedule {
    tap_executable base;
    tap_backend *backend;
    tap_graph *graph;
    tap_step_chooser *choose;
    tap_step *steps;
    size_t *step_of; // by node id
    size_t step_count;
    tap_buffer_alias *aliases; // these two by value id
    tap_lifetime *lifetimes;
    size_t workspace_offset;
} schedule;

static tap_status run_reference(const tap_step *step, tap_environment *environment,
                                void *workspace) {
    (void)workspace;
    return tap_node_evaluate(step->node, &environment->temporaries);
}

static bool lies_in_scratch(const tap_value *owner) {
    return owner->producer && !owner->is_output;
}

// An owner lives from the first use of any value in its memory to the last.
static void keep_alive(const schedule *s, tap_value *const *values, size_t count, size_t at) {
    for (size_t i = 0; i < count; i++) {
        const tap_value *owner = values[i] ? s->aliases[values[i]->id].owner : NULL;
        if (owner && lies_in_scratch(owner)) {
            tap_lifetime *life = &s->lifetimes[owner->id];
            *life = (tap_lifetime){tap_tensor_bytes(&owner->tensor), life->bytes ? life->first : at,
                                   at};
        }
    }
}

static tap_status place_values(schedule *s, tap_graph *graph) {
    s->lifetimes = TAP_NEW(graph->arena, tap_lifetime, graph->value_count);
    TAP_CHECK_ALLOC(s->lifetimes);
    for (size_t at = 0; at < s->step_count; at++) {
        const tap_node *node = s->steps[at].node;
        keep_alive(s, node->inputs, node->input_count, at);
        keep_alive(s, node->outputs, node->output_count, at);
    }
    return tap_plan_memory(s->lifetimes, graph->value_count, s->step_count, graph->arena,
                           &s->workspace_offset);
}

static tap_status prepare_step(const schedule *s, const tap_node *node, tap_step *step) {
    if (tap_node_has_empty_outputs(node)) {
        *step = (tap_step){node, "empty"};
        return NULL;
    }
    if (s->aliases[node->outputs[0]->id].is_view) {
        *step = (tap_step){node, "view"};
        return NULL;
    }
    *step = (tap_step){node, "reference", run_reference};
    return s->choose ? tap_node_blame(node, s->choose(s->backend, s->graph, step)) : NULL;
}

tap_status tap_schedule_create(tap_backend *backend, tap_graph *graph, tap_step_chooser *choose,
                               tap_executable **executable) {
    schedule *s = TAP_NEW(graph->arena, schedule, 1);
    tap_step *steps = TAP_NEW(graph->arena, tap_step, graph->node_count);
    size_t *step_of = TAP_NEW(graph->arena, size_t, graph->node_count);
    TAP_CHECK_ALLOC(s && steps && step_of);
    *s = (schedule){.backend = backend, graph, choose, steps, step_of};
    const tap_sharing sharing = choose ? TAP_SHARE_RANGES : TAP_SHARE_RESHAPES;
    TAP_TRY(tap_find_aliases(graph, backend->environment->is_replay ? TAP_SHARE_NOTHING : sharing,
                             &s->aliases));
    size_t workspace_bytes = 0;
    TAP_EACH_NODE (node, graph) {
        step_of[node->id] = s->step_count;
        tap_step *step = &steps[s->step_count++];
        TAP_TRY(prepare_step(s, node, step));
        workspace_bytes = tap_max_size(workspace_bytes, step->workspace_bytes);
    }
    TAP_TRY(place_values(s, graph));
    s->base.scratch_bytes = s->workspace_offset + workspace_bytes;
    *executable = &s->base;
    return NULL;
}

tap_status tap_schedule_resize(tap_executable *executable, const tap_node *node) {
    schedule *s = (schedule *)executable;
    tap_step *step = &s->steps[s->step_of[node->id]];
    TAP_TRY(prepare_step(s, node, step));
    s->base.scratch_bytes =
        tap_max_size(s->base.scratch_bytes, s->workspace_offset + step->workspace_bytes);
    return NULL;
}

static tap_status run_step(const schedule *s, const tap_step *step, char *scratch) {
    const tap_node *node = step->node;
    for (size_t i = 0; i < node->output_count; i++) {
        const tap_buffer_alias *alias = &s->aliases[node->outputs[i]->id];
        char *base = lies_in_scratch(alias->owner) ? scratch + s->lifetimes[alias->owner->id].offset
                                                   : alias->owner->tensor.data;
        // An empty tensor may have no data to add to.
        tap_output(node, i)->data = alias->offset ? base + alias->offset : base;
    }
    if (!step->run) {
        return NULL;
    }
    return step->run(step, s->backend->environment, scratch + s->workspace_offset);
}

tap_status tap_schedule_run(tap_executable *executable, void *scratch) {
    const schedule *s = (const schedule *)executable;
    tap_environment *environment = s->backend->environment;
    const char *backend = s->backend->type->name;
    for (const tap_step *step = s->steps; step < s->steps + s->step_count; step++) {
        const double start = tap_start_timing(environment);
        TAP_TRY(run_step(s, step, scratch));
        tap_finish_timing(environment, start, step->node, backend, step->kernel);
        TAP_TRY(tap_emit_outputs(environment, step->node, backend));
    }
    return NULL;
}

const char *tap_refuse_nothing(tap_backend *backend, const tap_node *node) {
    (void)backend;
    (void)node;
    return NULL;
}

tap_status tap_open_stateless(tap_environment *environment, tap_backend **backend) {
    (void)environment;
    *backend = calloc(1, sizeof **backend);
    TAP_CHECK_ALLOC(*backend);
    return NULL;
}

void tap_close_stateless(tap_backend *backend) {
    free(backend);
}
