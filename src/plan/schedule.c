#include "plan/schedule.h"

#include <stdlib.h>

#include "plan/memory.h"
#include "plan/taps.h"

typedef struct schedule {
    tap_executable base;
    tap_backend *backend;
    tap_step *steps;
    size_t step_count;
    tap_lifetime *lifetimes; // by value id
    size_t workspace_offset;
} schedule;

static tap_status run_reference(const tap_step *step, tap_environment *environment,
                                void *workspace) {
    (void)workspace;
    return tap_node_evaluate(step->node, &environment->temporaries);
}

// An output of the graph has memory of its own, and a constant may not be aligned.
static bool can_be_view(const tap_node *node) {
    if (!node->input_count || tap_is_constant(node->inputs[0]) || node->outputs[0]->is_output) {
        return false;
    }
    const tap_tensor *x = tap_input(node, 0);
    const tap_tensor *y = tap_output(node, 0);
    if (node->op == &tap_op_convert) {
        return x->storage.dtype == y->storage.dtype && tap_layouts_coincide(&x->shape) &&
               tap_layouts_coincide(&y->shape);
    }
    return node->op->flags & TAP_OP_VIEW;
}

static tap_status place_values(schedule *s, tap_graph *graph) {
    // A view keeps alive the value whose memory it shares.
    uint32_t *owners = TAP_NEW(graph->arena, uint32_t, graph->value_count);
    s->lifetimes = TAP_NEW(graph->arena, tap_lifetime, graph->value_count);
    TAP_CHECK_ALLOC(owners && s->lifetimes);
    for (uint32_t id = 0; id < graph->value_count; id++) {
        owners[id] = id;
    }
    for (size_t at = 0; at < s->step_count; at++) {
        const tap_node *node = s->steps[at].node;
        const tap_value *viewed = s->steps[at].run ? NULL : node->inputs[0];
        for (size_t i = 0; i < node->input_count; i++) {
            if (node->inputs[i]) {
                s->lifetimes[owners[node->inputs[i]->id]].last = at;
            }
        }
        for (size_t i = 0; i < node->output_count; i++) {
            const tap_value *output = node->outputs[i];
            if (viewed) {
                owners[output->id] = owners[viewed->id];
            } else if (!output->is_output) {
                s->lifetimes[output->id] =
                    (tap_lifetime){tap_tensor_bytes(&output->tensor), at, at};
            }
        }
    }
    return tap_plan_memory(s->lifetimes, graph->value_count, s->step_count, graph->arena,
                           &s->workspace_offset);
}

tap_status tap_schedule_create(tap_backend *backend, tap_graph *graph, tap_step_chooser *choose,
                               tap_executable **executable) {
    schedule *s = TAP_NEW(graph->arena, schedule, 1);
    tap_step *steps = TAP_NEW(graph->arena, tap_step, graph->node_count);
    TAP_CHECK_ALLOC(s && steps);
    *s = (schedule){.backend = backend, .steps = steps};
    size_t workspace_bytes = 0;
    TAP_EACH_NODE (node, graph) {
        tap_step *step = &steps[s->step_count++];
        *step = can_be_view(node) && !backend->environment->is_oracle
                    ? (tap_step){node, "view"}
                    : (tap_step){node, "reference", run_reference};
        if (choose && !tap_node_has_empty_outputs(node)) {
            TAP_TRY(tap_node_blame(node, choose(backend, graph, step)));
        }
        workspace_bytes = tap_max_size(workspace_bytes, step->workspace_bytes);
    }
    TAP_TRY(place_values(s, graph));
    s->base.scratch_bytes = s->workspace_offset + workspace_bytes;
    *executable = &s->base;
    return NULL;
}

static tap_status run_step(const schedule *s, const tap_step *step, char *scratch) {
    const tap_node *node = step->node;
    if (!step->run) {
        tap_output(node, 0)->data = tap_input(node, 0)->data;
        return NULL;
    }
    for (size_t i = 0; i < node->output_count; i++) {
        if (!node->outputs[i]->is_output) {
            tap_output(node, i)->data = scratch + s->lifetimes[node->outputs[i]->id].offset;
        }
    }
    if (tap_node_has_empty_outputs(node)) {
        return NULL;
    }
    return step->run(step, s->backend->environment, scratch + s->workspace_offset);
}

tap_status tap_schedule_run(tap_executable *executable, void *scratch) {
    const schedule *s = (const schedule *)executable;
    const tap_environment *environment = s->backend->environment;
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
