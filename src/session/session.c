#include <stdlib.h>

#include "plan/duties.h"
#include "plan/program.h"
#include "plan/taps.h"
#include "session/backends.h"
#include "session/model.h"

typedef struct output {
    tap_value result;  // what the caller is shown
    tap_slot slot;     // holds it, if it had to be converted
    tap_tensor *bound; // the caller's own, or NULL
} output;

struct tap_session {
    const tap_model *model;
    tap_arena arena;
    tap_runtime runtime;
    tap_plan_cache cache;
    tap_graph *graph;
    tap_program *program;
    bool *is_fed; // by input, during one call
    output *outputs;
    bool has_results;
    tap_session_info info;
};

static const tap_graph *graph_for(const tap_model *model, const tap_runtime *runtime) {
    if (tap_runtime_is_reference(runtime)) {
        return model->source.graph;
    }
    return runtime->environment.options.no_fusion ? model->folded : model->fused;
}

static tap_status open_session(tap_session *s, const tap_options *options) {
    const tap_model *model = s->model;
    TAP_TRY(tap_runtime_open(options, model->weights, &s->runtime));
    s->runtime.placements = TAP_NEW(&s->arena, tap_placement, tap_model_node_count(model));
    s->is_fed = TAP_NEW(&s->arena, bool, tap_model_input_count(model));
    s->outputs = TAP_NEW(&s->arena, output, tap_model_output_count(model));
    s->runtime.target->rejections = TAP_NEW(&s->arena, const char *, tap_model_node_count(model));
    TAP_CHECK_ALLOC(s->runtime.placements && s->is_fed && s->outputs &&
                    s->runtime.target->rejections);
    TAP_TRY(tap_graph_clone(graph_for(model, &s->runtime), &s->arena, &s->graph));
    TAP_TRY(tap_assign_duties(s->graph));
    return tap_program_create(&s->runtime, &s->cache, s->graph, &s->program);
}

tap_status tap_session_create(const tap_model *model, const tap_options *options,
                              tap_session **session) {
    tap_session *made = calloc(1, sizeof *made);
    TAP_CHECK_ALLOC(made);
    made->model = model;
    tap_status status = open_session(made, options);
    if (status) {
        tap_session_free(made);
        return status;
    }
    *session = made;
    return NULL;
}

void tap_session_free(tap_session *session) {
    if (!session) {
        return;
    }
    tap_plan_cache_release(&session->cache);
    tap_program_release(session->program);
    for (size_t i = 0; session->outputs && i < tap_model_output_count(session->model); i++) {
        tap_slot_release(&session->outputs[i].slot);
    }
    tap_runtime_close(&session->runtime);
    tap_arena_release(&session->arena);
    free(session);
}

static tap_status check_input(const tap_port *port, const tap_tensor *given) {
    TAP_REQUIRE(!port->dtype || given->dtype == port->dtype,
                "input '%s' is %s but the model takes %s; convert it", port->name,
                tap_dtype_name(given->dtype), tap_dtype_name(port->dtype));
    bool fits = port->shape.rank < 0 || port->shape.rank == given->shape.rank;
    for (int axis = 0; fits && axis < port->shape.rank; axis++) {
        fits = port->shape.dims[axis] < 0 || port->shape.dims[axis] == given->shape.dims[axis];
    }
    TAP_REQUIRE(fits, "input '%s' has shape %s but the model takes %s; reshape or resize it",
                port->name, tap_shape_text(&given->shape).chars,
                tap_shape_text(&port->shape).chars);
    return NULL;
}

static tap_status set_inputs(tap_session *s, const tap_feed *feeds, size_t count) {
    for (size_t i = 0; i < s->graph->input_count; i++) {
        s->is_fed[i] = false;
    }
    for (const tap_feed *feed = feeds; feed != feeds + count; feed++) {
        TAP_REQUIRE(feed->name && feed->tensor, "each feed needs a name and a tensor");
        size_t index = 0;
        TAP_TRY(tap_model_find_input(s->model, feed->name, &index));
        TAP_REQUIRE(!s->is_fed[index], "input '%s' is given twice; give it once", feed->name);
        TAP_TRY(check_input(tap_model_input(s->model, index), feed->tensor));
        s->graph->inputs[index]->tensor = *feed->tensor;
        s->is_fed[index] = true;
    }
    for (size_t i = 0; i < s->graph->input_count; i++) {
        const tap_port *port = tap_model_input(s->model, i);
        if (!s->is_fed[i]) {
            TAP_REQUIRE(port->default_value, "input '%s' (%s, %s) is missing; give it a value",
                        port->name, tap_dtype_name(port->dtype),
                        tap_shape_text(&port->shape).chars);
            s->graph->inputs[i]->tensor = *port->default_value;
        }
    }
    return NULL;
}

static tap_status check_bindings(const tap_session *s) {
    for (size_t i = 0; i < s->graph->output_count; i++) {
        const tap_value *value = s->graph->outputs[i];
        const tap_tensor *bound = s->outputs[i].bound;
        TAP_REQUIRE(!bound || (bound->dtype == value->tensor.dtype &&
                               tap_shape_equal(&bound->shape, &value->tensor.shape)),
                    "output '%s' is %s %s but is bound to %s %s; bind a tensor that matches",
                    value->name, tap_dtype_name(value->tensor.dtype),
                    tap_shape_text(&value->tensor.shape).chars, tap_dtype_name(bound->dtype),
                    tap_shape_text(&bound->shape).chars);
    }
    return NULL;
}

// The inputs have all been read by now, so one that lies where an output goes is safe to overwrite.
static tap_status deliver_outputs(tap_session *s) {
    TAP_TRY(check_bindings(s));
    for (size_t i = 0; i < s->graph->output_count; i++) {
        const tap_value *value = s->graph->outputs[i];
        output *out = &s->outputs[i];
        out->result = *value;
        if (out->bound) {
            TAP_TRY_IN(tap_tensor_copy(&value->tensor, out->bound), "output '%s'", value->name);
            out->result.tensor = *out->bound;
        } else if (!s->runtime.environment.options.keep_storage &&
                   !tap_tensor_is_plain(&value->tensor)) {
            TAP_TRY(tap_slot_fill(&out->slot, &out->result, &value->tensor));
        }
    }
    return NULL;
}

tap_status tap_session_run(tap_session *session, const tap_feed *feeds, size_t count) {
    session->has_results = false;
    TAP_TRY(set_inputs(session, feeds, count));
    for (size_t i = 0; i < session->graph->input_count; i++) {
        TAP_TRY(tap_emit(&session->runtime.environment, session->graph->inputs[i], NULL, "input"));
    }
    TAP_TRY(tap_program_run(session->program, false));
    TAP_TRY(deliver_outputs(session));
    session->has_results = true;
    return NULL;
}

tap_status tap_session_prepare(tap_session *session, const tap_feed *feeds, size_t count) {
    session->has_results = false;
    TAP_TRY(set_inputs(session, feeds, count));
    return tap_program_run(session->program, true);
}

const tap_tensor *tap_session_output(const tap_session *session, size_t index) {
    const bool exists = session->has_results && index < session->graph->output_count;
    return exists ? &session->outputs[index].result.tensor : NULL;
}

tap_status tap_session_bind_output(tap_session *session, size_t index, tap_tensor *tensor) {
    TAP_REQUIRE(index < session->graph->output_count, "there is no output %zu; the model has %zu",
                index, session->graph->output_count);
    session->outputs[index].bound = tensor;
    return NULL;
}

tap_placement tap_session_placement(const tap_session *session, size_t node_index) {
    if (node_index < tap_model_node_count(session->model) &&
        session->runtime.placements[node_index].backend) {
        return session->runtime.placements[node_index];
    }
    return (tap_placement){"folded", "it is constant, or these inputs do not need it", false};
}

const tap_session_info *tap_session_describe(tap_session *session) {
    const tap_runtime *runtime = &session->runtime;
    session->info = (tap_session_info){
        .backend = runtime->target->type->name,
        .isa = tap_isa_label(runtime->environment.isa),
        .soc = runtime->target->soc,
        .precision = runtime->environment.options.precision,
        .weights = runtime->environment.options.weights,
        .threads = runtime->environment.options.threads,
        .fuses = !runtime->environment.options.no_fusion,
        .stages = tap_program_stage_count(session->program),
        .plans_built = session->cache.built,
        .plan_hits = session->cache.hits,
        .plans_evicted = session->cache.evicted,
        .plans_cached = session->cache.count,
        .plan_bytes = session->cache.bytes,
    };
    return &session->info;
}
