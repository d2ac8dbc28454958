#include <stdlib.h>

#include "backends/qnn/qnn.h"
#include "plan/duties.h"
#include "plan/program.h"
#include "plan/taps.h"
#include "session/backends.h"
#include "session/model.h"
#include "session/oracle.h"
#include "session/overrides.h"
#include "session/shapes.h"

typedef struct output {
    tap_value result;  // what the caller is shown
    tap_slot slot;     // holds it, if it had to be converted
    tap_tensor *bound; // the caller's own, or NULL
} output;

// One of the model's graphs. Only a file compiled for several shapes has more than one.
typedef struct version {
    tap_graph *graph;
    tap_program *program;
} version;

struct tap_session {
    const tap_model *model;
    const tap_graph *stand_in; // for the model's graph, or NULL
    tap_arena arena;
    tap_runtime runtime;
    tap_plan_cache cache;
    version *versions;
    tap_graph *graph; // these two are the version in use
    tap_program *program;
    const tap_tensor **given; // by input, during one call
    output *outputs;
    bool has_results;
    tap_session_info info;
};

static tap_status open_version(tap_session *s, size_t index) {
    version *made = &s->versions[index];
    const tap_compiled *compiled = s->model->source.compiled;
    tap_edits edits;
    TAP_TRY(tap_overridden_graph(s->model, index, s->stand_in, &s->runtime, &s->arena, &edits,
                                 &made->graph));
    if (compiled && !compiled->variants) {
        TAP_TRY(tap_qnn_complete_graph(s->runtime.target, made->graph));
    }
    TAP_TRY(tap_assign_duties(made->graph));
    return tap_program_create(&s->runtime, &s->cache, made->graph, &made->program);
}

static void use_version(tap_session *s, size_t index) {
    s->graph = s->versions[index].graph;
    s->program = s->versions[index].program;
    const tap_compiled *compiled = s->model->source.compiled;
    const tap_variant *variant = compiled && compiled->variants ? &compiled->variants[index] : NULL;
    if (variant == s->runtime.environment.variant) {
        return;
    }
    s->runtime.environment.variant = variant;
    for (size_t i = 0; variant && i < tap_model_node_count(s->model); i++) {
        if (variant->placements[i].backend) {
            s->runtime.placements[i] = variant->placements[i];
        }
    }
}

static tap_status open_session(tap_session *s, const tap_options *options) {
    const tap_model *model = s->model;
    s->runtime.environment.compiled = model->source.compiled;
    TAP_TRY(tap_runtime_open(options, s->stand_in ? NULL : model->weights, &s->runtime));
    s->runtime.placements = TAP_NEW(&s->arena, tap_placement, tap_model_node_count(model));
    s->given = TAP_NEW(&s->arena, const tap_tensor *, tap_model_input_count(model));
    s->outputs = TAP_NEW(&s->arena, output, tap_model_output_count(model));
    s->versions = TAP_NEW(&s->arena, version, model->source.graph_count);
    s->runtime.target->rejections = TAP_NEW(&s->arena, const char *, tap_model_node_count(model));
    TAP_CHECK_ALLOC(s->runtime.placements && s->given && s->outputs && s->versions &&
                    s->runtime.target->rejections);
    for (size_t i = 0; i < model->source.graph_count; i++) {
        TAP_TRY(open_version(s, i));
    }
    use_version(s, 0);
    return NULL;
}

static tap_status create(const tap_session *start, const tap_options *options,
                         tap_session **session) {
    tap_session *made = malloc(sizeof *made);
    TAP_CHECK_ALLOC(made);
    *made = *start;
    tap_status status = open_session(made, options);
    if (status) {
        tap_session_free(made);
        return status;
    }
    *session = made;
    return NULL;
}

tap_status tap_session_create(const tap_model *model, const tap_options *options,
                              tap_session **session) {
    return create(&(tap_session){model}, options, session);
}

tap_status tap_session_create_oracle(const tap_model *model, const tap_graph *graph,
                                     const tap_options *options, tap_session **session) {
    return create(&(tap_session){model, graph, .runtime.environment.is_oracle = true}, options,
                  session);
}

void tap_session_free(tap_session *session) {
    if (!session) {
        return;
    }
    tap_plan_cache_release(&session->cache);
    for (size_t i = 0; session->versions && i < session->model->source.graph_count; i++) {
        tap_program_release(session->versions[i].program);
    }
    for (size_t i = 0; session->outputs && i < tap_model_output_count(session->model); i++) {
        tap_slot_release(&session->outputs[i].slot);
    }
    tap_runtime_close(&session->runtime);
    tap_arena_release(&session->arena);
    free(session);
}

static tap_status match_feeds(tap_session *s, const tap_feed *feeds, size_t count) {
    for (size_t i = 0; i < s->graph->input_count; i++) {
        s->given[i] = NULL;
    }
    for (size_t i = 0; i < count; i++) {
        const tap_feed *feed = &feeds[i];
        TAP_REQUIRE(feed->name && feed->tensor, "each feed needs a name and a tensor");
        size_t index = 0;
        TAP_TRY(tap_model_find_input(s->model, feed->name, &index));
        const tap_port *port = tap_model_input(s->model, index);
        TAP_REQUIRE(!s->given[index], "input '%s' is given twice; give it once", feed->name);
        TAP_REQUIRE(!port->dtype || feed->tensor->dtype == port->dtype,
                    "input '%s' is %s but the model takes %s; convert it", port->name,
                    tap_dtype_name(feed->tensor->dtype), tap_dtype_name(port->dtype));
        // A compiled file's own list of shapes says more than a declaration could.
        if (!s->runtime.environment.variant) {
            TAP_TRY(tap_check_input_shape(port, &feed->tensor->shape));
        }
        s->given[index] = feed->tensor;
    }
    return NULL;
}

static tap_status begin_run(tap_session *s, const tap_feed *feeds, size_t count) {
    const size_t input_count = s->graph->input_count;
    s->runtime.trips = 0;
    TAP_TRY(match_feeds(s, feeds, count));
    for (size_t i = 0; i < input_count; i++) {
        const tap_port *port = tap_model_input(s->model, i);
        s->given[i] = s->given[i] ? s->given[i] : port->default_value;
        TAP_REQUIRE(s->given[i], "input '%s' (%s, %s) is missing; give it a value", port->name,
                    tap_dtype_name(port->dtype), tap_shape_text(&port->shape).chars);
    }
    if (s->runtime.environment.variant) {
        size_t index = 0;
        TAP_TRY(tap_find_set(tap_model_compilation(s->model), s->model->source.inputs, s->given,
                             input_count, &index));
        use_version(s, index);
    }
    for (size_t i = 0; i < input_count; i++) {
        s->graph->inputs[i]->tensor = *s->given[i];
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
            if (value->tensor.data != out->bound->data) {
                TAP_TRY_IN(tap_tensor_copy(&value->tensor, out->bound), "output '%s'", value->name);
            }
            out->result.tensor = *out->bound;
        } else if (!s->runtime.environment.options.keep_storage &&
                   !tap_tensor_is_plain(&value->tensor)) {
            TAP_TRY(tap_slot_fill(&out->slot, &out->result, &value->tensor));
        }
    }
    return NULL;
}

static void offer_bindings(tap_session *s, bool may_write) {
    for (size_t i = 0; i < s->graph->output_count; i++) {
        tap_program_offer(s->program, i, may_write ? s->outputs[i].bound : NULL);
    }
}

tap_status tap_session_run(tap_session *session, const tap_feed *feeds, size_t count) {
    session->has_results = false;
    TAP_TRY(begin_run(session, feeds, count));
    for (size_t i = 0; i < session->graph->input_count; i++) {
        TAP_TRY(tap_emit(&session->runtime.environment, session->graph->inputs[i], NULL, "input"));
    }
    session->runtime.partitions = session->runtime.crossing_bytes = 0;
    offer_bindings(session, true);
    TAP_TRY(tap_program_run(session->program, TAP_RUN_ALL));
    TAP_TRY(deliver_outputs(session));
    session->has_results = true;
    return NULL;
}

tap_status tap_session_prepare(tap_session *session, const tap_feed *feeds, size_t count) {
    session->has_results = false;
    TAP_TRY(begin_run(session, feeds, count));
    offer_bindings(session, false);
    return tap_program_run(session->program, TAP_PLAN_LAST_STAGE);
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
        .precision = runtime->target->precision,
        .weights = runtime->environment.options.weights,
        .threads = runtime->environment.options.threads,
        .fuses = !runtime->environment.options.no_fusion,
        .stages = tap_program_stage_count(session->program),
        .plans_built = session->cache.built,
        .plan_hits = session->cache.hits,
        .plans_evicted = session->cache.evicted,
        .plans_cached = session->cache.count,
        .plan_bytes = session->cache.bytes,
        .partitions = runtime->partitions,
        .crossing_bytes = runtime->crossing_bytes,
    };
    return &session->info;
}
