#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "backends/qnn/qnn.h"
#include "ops/shaping/random.h"
#include "os/clock.h"
#include "os/fork.h"
#include "plan/constraints.h"
#include "plan/program.h"
#include "plan/taps.h"
#include "session/backends.h"
#include "session/buckets/padder.h"
#include "session/fixed.h"
#include "session/internal.h"
#include "session/model.h"
#include "session/overrides.h"
#include "session/session.h"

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

static tap_status open_session(tap_session *s, const tap_options *options) {
    const tap_model *model = s->model;
    s->runtime.environment.compiled = model->source.compiled;
    TAP_TRY(tap_runtime_open(options, s->stand_in ? NULL : model->weights, &s->runtime));
    TAP_TRY(tap_keep_fixed(model, &s->runtime.environment.options, &s->arena));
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
    tap_session_use_version(s, 0);
    s->is_planned = s->runtime.environment.variant;
    s->runtime.mends = model->source.compiled ? model->source.compiled->info.mends : NULL;
    return tap_checker_open(s);
}

static tap_status create(const tap_session *start, const tap_options *options,
                         tap_session **session) {
    tap_session *made = malloc(sizeof *made);
    TAP_CHECK_ALLOC(made);
    *made = *start;
    const double began = tap_now();
    tap_leases leases;
    tap_status status = tap_onnx_files_lease(&made->model->source.files, &leases);
    status = status ? status : open_session(made, options);
    tap_end_leases(&leases);
    made->call_info.seconds = tap_now() - began;
    if (status) {
        tap_session_free(made);
        return status;
    }
    *session = made;
    return NULL;
}

tap_status tap_session_create_here(const tap_model *model, const tap_options *options,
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

tap_status tap_session_create_proxied(const tap_model *model, const tap_options *options,
                                      tap_proxy *proxy, tap_session **session) {
    tap_session *made = calloc(1, sizeof *made);
    TAP_CHECK_ALLOC(made);
    made->model = model;
    made->runtime.environment.options = *options;
    made->outputs = TAP_NEW(&made->arena, tap_session_result, tap_model_output_count(model));
    if (!made->outputs) {
        tap_session_free(made);
        return tap_out_of_memory();
    }
    made->proxy = proxy;
    *session = made;
    return NULL;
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
    if (session->proxy) {
        session->proxy->close(session->proxy);
    }
    tap_padder_close(session->padder);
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

// While a run is padded, its outputs go to their bindings only once they are cut.
static tap_tensor *binding_of(const tap_session *s, size_t output) {
    return s->is_padded ? NULL : s->outputs[output].bound;
}

static tap_status check_binding(const tap_tensor *bound, const tap_value *value) {
    TAP_REQUIRE(!bound || (bound->dtype == value->tensor.dtype &&
                           tap_shape_equal(&bound->shape, &value->tensor.shape)),
                "output '%s' is %s %s but is bound to %s %s; bind a tensor that matches",
                value->name, tap_dtype_name(value->tensor.dtype),
                tap_shape_text(&value->tensor.shape).chars, tap_dtype_name(bound->dtype),
                tap_shape_text(&bound->shape).chars);
    return NULL;
}

// The inputs have all been read by now, so one that lies where an output goes is safe to overwrite.
static tap_status deliver_outputs(tap_session *s, const tap_graph *results) {
    for (size_t i = 0; i < results->output_count; i++) {
        TAP_TRY(check_binding(binding_of(s, i), results->outputs[i]));
    }
    for (size_t i = 0; i < results->output_count; i++) {
        const tap_value *value = results->outputs[i];
        tap_session_result *out = &s->outputs[i];
        out->value = *value;
        if (binding_of(s, i)) {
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
        tap_program_offer(s->program, i, may_write ? binding_of(s, i) : NULL);
    }
}

static tap_status attempt(tap_session *s, tap_extent extent) {
    s->runtime.trips = 0;
    s->runtime.partitions = s->runtime.crossing_bytes = 0;
    s->runtime.watch.doubt = TAP_NO_DOUBT;
    s->runtime.environment.tap_count = 0;
    tap_timings_clear(&s->runtime.environment.timings);
    tap_seed_random_ops(s->runtime.seed);
    offer_bindings(s, extent == TAP_RUN_ALL);
    return tap_program_run(s->program, extent);
}

// Consumes a device's failure, and tries once more with every graph built or loaded anew.
static tap_status recover(tap_session *s, tap_extent extent, tap_status failure) {
    tap_environment *environment = &s->runtime.environment;
    const char *message = tap_status_message(failure);
    snprintf(s->recovery.chars, sizeof s->recovery.chars, "a run was repeated because %.*s",
             (int)strcspn(message, ";\n"), message);
    tap_status_free(failure);
    s->call_info.recoveries++;
    tap_plan_cache_clear(&s->cache);
    s->runtime.target->type->recover(s->runtime.target);
    environment->taps_to_skip = environment->tap_count;
    tap_status status = attempt(s, extent);
    environment->taps_to_skip = 0;
    return status;
}

static tap_status run_program(tap_session *s, tap_extent extent) {
    const tap_backend *target = s->runtime.target;
    tap_status status = attempt(s, extent);
    if (tap_status_code(status) == TAP_DEVICE_FAILED && target->type->may_recover &&
        target->type->may_recover(target)) {
        status = recover(s, extent, status);
    }
    s->is_planned |= !status;
    TAP_TRY(status);
    TAP_CHECK_ALLOC(!s->runtime.environment.timings.is_short_of_memory);
    return NULL;
}

tap_status tap_session_execute(tap_session *session) {
    for (size_t i = 0; i < session->graph->input_count; i++) {
        TAP_TRY(tap_emit(&session->runtime.environment, session->graph->inputs[i], NULL, "input"));
    }
    return run_program(session, TAP_RUN_ALL);
}

tap_status tap_session_repeat(tap_session *session, const tap_feed *feeds, size_t count,
                              uint64_t seed) {
    TAP_TRY(tap_session_feed(session, feeds, count));
    session->runtime.seed = seed;
    const tap_graph *results = session->graph;
    TAP_TRY(session->checker ? tap_checker_run(session, feeds, count, &results)
                             : tap_session_execute(session));
    TAP_TRY(deliver_outputs(session, results));
    session->has_results = true;
    return NULL;
}

tap_status tap_session_infer(tap_session *session, const tap_feed *feeds, size_t count,
                             tap_shape *shapes) {
    TAP_TRY(tap_session_feed(session, feeds, count));
    TAP_TRY(attempt(session, TAP_INFER_LAST_STAGE));
    for (size_t i = 0; i < session->graph->output_count; i++) {
        shapes[i] = session->graph->outputs[i]->tensor.shape;
    }
    return NULL;
}

static tap_status plan_ahead(tap_session *s, const tap_feed *feeds, size_t count, uint64_t seed) {
    TAP_TRY(tap_session_feed(s, feeds, count));
    s->runtime.seed = seed;
    tap_status status = run_program(s, TAP_PLAN_LAST_STAGE);
    if (s->checker) {
        tap_forget_events(&s->checker->held);
        // A run will mend what does not fit.
        (void)(s->runtime.watch.doubt && tap_dismiss(&status, TAP_INVALID));
    }
    return status;
}

static tap_status call(tap_session *s, bool only_prepares, const tap_feed *feeds, size_t count) {
    if (!s->proxy) {
        return (only_prepares ? plan_ahead : tap_session_repeat)(s, feeds, count, tap_fresh_seed());
    }
    TAP_TRY(s->proxy->call(s->proxy, only_prepares, feeds, count));
    TAP_TRY(only_prepares ? NULL : deliver_outputs(s, &s->proxy->results));
    s->has_results = !only_prepares;
    return NULL;
}

static tap_status cut_outputs(tap_session *s) {
    for (size_t i = 0; i < tap_model_output_count(s->model); i++) {
        tap_session_result *out = &s->outputs[i];
        TAP_TRY(tap_padder_cut(s->padder, i, &out->value));
        TAP_TRY(check_binding(out->bound, &out->value));
        TAP_TRY(out->bound ? tap_tensor_copy(&out->value.tensor, out->bound) : NULL);
        out->value.tensor = out->bound ? *out->bound : out->value.tensor;
    }
    return NULL;
}

static tap_status call_padded(tap_session *s, bool only_prepares, const tap_feed *feeds,
                              size_t count) {
    TAP_TRY(s->padder ? tap_padder_pad(s->padder, &feeds, count, &s->is_padded) : NULL);
    TAP_TRY(call(s, only_prepares, feeds, count));
    tap_status status = s->is_padded && !only_prepares ? cut_outputs(s) : NULL;
    s->has_results &= !status;
    return status;
}

static void deliver_timings(const tap_session *s) {
    const tap_observer *observer =
        s->checker ? &s->checker->held.observer : &s->runtime.environment.options.observer;
    size_t count = 0;
    const tap_timing *timings = observer->on_time ? tap_session_timings(s, &count) : NULL;
    for (size_t i = 0; i < count; i++) {
        const tap_timing *each = &timings[i];
        observer->on_time(observer->user, &each->layer, each->kernel, each->seconds, each->flops);
    }
}

static tap_status enter(tap_session *s, bool only_prepares, const tap_feed *feeds, size_t count) {
    s->has_results = false;
    TAP_REQUIRE(!is_abandoned(s), "this process was forked while another thread was running the "
                                  "session; create a new one");
    s->busy_generation = tap_process_generation();
    const double began = tap_now();
    tap_leases leases;
    tap_status status = tap_onnx_files_lease(&s->model->source.files, &leases);
    status = status ? status : call_padded(s, only_prepares, feeds, count);
    tap_end_leases(&leases);
    s->call_info.seconds = tap_now() - began;
    if (!status) {
        deliver_timings(s);
    }
    s->busy_generation = 0;
    return status;
}

tap_status tap_session_run(tap_session *session, const tap_feed *feeds, size_t count) {
    return enter(session, false, feeds, count);
}

tap_status tap_session_prepare(tap_session *session, const tap_feed *feeds, size_t count) {
    return enter(session, true, feeds, count);
}

tap_status tap_session_bind_output(tap_session *session, size_t index, tap_tensor *tensor) {
    const size_t count = tap_model_output_count(session->model);
    TAP_REQUIRE(index < count, "there is no output %zu; the model has %zu", index, count);
    session->outputs[index].bound = tensor;
    return NULL;
}

tap_status tap_session_create_tensor(const tap_session *session, tap_dtype dtype,
                                     const tap_shape *shape, const tap_storage *storage,
                                     tap_tensor **tensor) {
    return tap_tensor_create_in(session->runtime.scratch.allocator, dtype, shape, storage, tensor);
}
