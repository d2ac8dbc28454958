#include <stdlib.h>
#include <string.h>

#include "backends/qnn/qnn.h"
#include "ops/shaping/random.h"
#include "os/fork.h"
#include "plan/constraints.h"
#include "plan/program.h"
#include "plan/taps.h"
#include "session/backends.h"
#include "session/internal.h"
#include "session/model.h"
#include "session/overrides.h"
#include "session/session.h"
#include "session/shapes.h"

static tap_status open_version(tap_session *s, size_t index) {
    tap_graph_version *made = &s->versions[index];
    const tap_compiled *compiled = s->model->source.compiled;
    tap_edits edits;
    TAP_TRY(tap_overridden_graph(s->model, index, s->stand_in, &s->runtime, &s->arena, &edits,
                                 &made->graph));
    if (compiled && !compiled->variants) {
        TAP_TRY(tap_qnn_complete_graph(s->runtime.target, made->graph));
    }
    TAP_TRY(tap_assign_constraints(made->graph));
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
    s->outputs = TAP_NEW(&s->arena, tap_session_result, tap_model_output_count(model));
    s->versions = TAP_NEW(&s->arena, tap_graph_version, model->source.graph_count);
    s->runtime.target->rejections = TAP_NEW(&s->arena, const char *, tap_model_node_count(model));
    TAP_CHECK_ALLOC(s->runtime.placements && s->given && s->outputs && s->versions &&
                    s->runtime.target->rejections);
    for (size_t i = 0; i < model->source.graph_count; i++) {
        TAP_TRY(open_version(s, i));
    }
    use_version(s, 0);
    s->is_planned = s->runtime.environment.variant;
    s->runtime.mends = model->source.compiled ? model->source.compiled->info.mends : NULL;
    return tap_checker_open(s);
}

static tap_status create(const tap_session *start, const tap_options *options,
                         tap_session **session) {
    tap_session *made = malloc(sizeof *made);
    TAP_CHECK_ALLOC(made);
    *made = *start;
    tap_leases leases;
    tap_status status = tap_onnx_files_lease(&made->model->source.files, &leases);
    status = status ? status : open_session(made, options);
    tap_end_leases(&leases);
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

tap_status tap_session_create_replay(const tap_model *model, const tap_graph *graph,
                                     const tap_options *options, tap_session **session) {
    return create(&(tap_session){model, graph, .runtime.environment.is_replay = true}, options,
                  session);
}

tap_status tap_session_create_trial(const tap_model *model, const tap_graph *graph,
                                    const tap_options *options, tap_session **session) {
    tap_options own = *options;
    own.no_check = true;
    own.override_count = 0;
    return create(&(tap_session){model, graph}, &own, session);
}

void tap_session_set_mends(tap_session *session, const char **mends) {
    tap_plan_cache_clear(&session->cache);
    session->runtime.mends = mends;
}

void tap_session_admit_any_value(tap_session *session) {
    session->runtime.watch.admits_any_value = true;
}

void tap_session_forget_checks(tap_session *session) {
    session->runtime.watch.epoch++;
}

// Whether a fork has caught it in the middle of another thread's call.
static bool is_abandoned(const tap_session *s) {
    return s->busy_generation && s->busy_generation != tap_process_generation();
}

void tap_session_free(tap_session *session) {
    if (!session || is_abandoned(session)) {
        return;
    }
    tap_checker_close(session->checker);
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
    s->has_results = false;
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

static tap_status check_bindings(const tap_session *s, const tap_graph *results) {
    for (size_t i = 0; i < results->output_count; i++) {
        const tap_value *value = results->outputs[i];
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
static tap_status deliver_outputs(tap_session *s, const tap_graph *results) {
    TAP_TRY(check_bindings(s, results));
    for (size_t i = 0; i < results->output_count; i++) {
        const tap_value *value = results->outputs[i];
        tap_session_result *out = &s->outputs[i];
        out->value = *value;
        if (out->bound) {
            if (value->tensor.data != out->bound->data) {
                TAP_TRY_IN(tap_tensor_copy(&value->tensor, out->bound), "output '%s'", value->name);
            }
            out->value.tensor = *out->bound;
        } else if (!s->runtime.environment.options.keep_storage &&
                   !tap_tensor_is_plain(&value->tensor)) {
            TAP_TRY(tap_slot_fill(&out->slot, &out->value, &value->tensor));
        }
    }
    return NULL;
}

static void offer_bindings(tap_session *s, bool may_write) {
    for (size_t i = 0; i < s->graph->output_count; i++) {
        tap_program_offer(s->program, i, may_write ? s->outputs[i].bound : NULL);
    }
}

static tap_status run_program(tap_session *s, tap_extent extent) {
    s->runtime.trips = 0;
    s->runtime.watch.doubt = TAP_NO_DOUBT;
    tap_seed_random_ops(s->runtime.seed);
    offer_bindings(s, extent == TAP_RUN_ALL);
    tap_status status = tap_program_run(s->program, extent);
    s->is_planned |= !status;
    return status;
}

tap_status tap_session_execute(tap_session *session) {
    for (size_t i = 0; i < session->graph->input_count; i++) {
        TAP_TRY(tap_emit(&session->runtime.environment, session->graph->inputs[i], NULL, "input"));
    }
    session->runtime.partitions = session->runtime.crossing_bytes = 0;
    return run_program(session, TAP_RUN_ALL);
}

tap_status tap_session_repeat(tap_session *session, const tap_feed *feeds, size_t count,
                              uint64_t seed) {
    TAP_TRY(begin_run(session, feeds, count));
    session->runtime.seed = seed;
    const tap_graph *results = session->graph;
    TAP_TRY(session->checker ? tap_checker_run(session, feeds, count, &results)
                             : tap_session_execute(session));
    TAP_TRY(deliver_outputs(session, results));
    session->has_results = true;
    return NULL;
}

static tap_status plan_ahead(tap_session *s, const tap_feed *feeds, size_t count, uint64_t seed) {
    TAP_TRY(begin_run(s, feeds, count));
    s->runtime.seed = seed;
    tap_status status = run_program(s, TAP_PLAN_LAST_STAGE);
    if (s->checker) {
        tap_forget_events(&s->checker->held);
        // A run will mend what does not fit.
        (void)(s->runtime.watch.doubt && tap_dismiss(&status, TAP_INVALID));
    }
    return status;
}

typedef tap_status work(tap_session *s, const tap_feed *feeds, size_t count, uint64_t seed);

static tap_status enter(tap_session *s, work *call, const tap_feed *feeds, size_t count) {
    s->has_results = false;
    TAP_REQUIRE(!is_abandoned(s), "this process was forked while another thread was running the "
                                  "session; create a new one");
    s->busy_generation = tap_process_generation();
    tap_leases leases;
    tap_status status = tap_onnx_files_lease(&s->model->source.files, &leases);
    status = status ? status : call(s, feeds, count, tap_fresh_seed());
    tap_end_leases(&leases);
    s->busy_generation = 0;
    return status;
}

tap_status tap_session_run(tap_session *session, const tap_feed *feeds, size_t count) {
    return enter(session, tap_session_repeat, feeds, count);
}

tap_status tap_session_prepare(tap_session *session, const tap_feed *feeds, size_t count) {
    return enter(session, plan_ahead, feeds, count);
}

const tap_tensor *tap_session_output(const tap_session *session, size_t index) {
    const bool exists = session->has_results && index < session->graph->output_count;
    return exists ? &session->outputs[index].value.tensor : NULL;
}

tap_status tap_session_bind_output(tap_session *session, size_t index, tap_tensor *tensor) {
    TAP_REQUIRE(index < session->graph->output_count, "there is no output %zu; the model has %zu",
                index, session->graph->output_count);
    session->outputs[index].bound = tensor;
    return NULL;
}

tap_placement tap_session_placement(const tap_session *session, size_t node_index) {
    const bool exists = node_index < tap_model_node_count(session->model);
    if (exists && session->checker && session->checker->ran_on_cpu) {
        const tap_placement own = tap_session_placement(session->checker->on_cpu, node_index);
        const tap_placement moved = {"cpu", "an input holds a NaN, which the NPU lacks", true};
        return strcmp(own.backend, "cpu") == 0 ? moved : own;
    }
    if (exists && session->runtime.placements[node_index].backend) {
        return session->runtime.placements[node_index];
    }
    if (!session->is_planned) {
        return (tap_placement){"unplanned", "no plan has held it yet", false};
    }
    return (tap_placement){"folded", "it is constant, or these inputs do not need it", false};
}

const char *tap_session_mend(const tap_session *session, size_t node_index) {
    const bool may_be = session->runtime.mends && node_index < tap_model_node_count(session->model);
    return may_be ? session->runtime.mends[node_index] : NULL;
}

const tap_rewrite *tap_session_rewrite(const tap_session *session, size_t index) {
    const tap_rewrite_log *log = &session->runtime.environment.rewrites;
    return index < log->entry_count ? &log->entries[index] : NULL;
}

const tap_check_info *tap_session_checks(const tap_session *session) {
    return &session->check_info;
}

const tap_session_info *tap_session_describe(tap_session *session) {
    const tap_runtime *runtime = &session->runtime;
    session->info = (tap_session_info){
        .backend = runtime->target->type->name,
        .isa = runtime->environment.isa.name,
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
