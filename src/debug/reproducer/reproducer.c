// Tries the layer alone, then with each layer just before it, and then with ever more of them.

#include "debug/reproducer/reproducer.h"

#include <math.h>

#include "debug/reproducer/case_files.h"
#include "debug/verdict.h"
#include "session/model.h"

enum { MOST_NEIGHBOURS = 3, DEEPEST = 16 };

typedef struct search {
    tap_captured_run captured;
    tap_report *report;
    tap_arena arena;
    tap_value_list results;
    tap_value_list opened;
    bool seeks_target_failure;
    bool needs_finite_answers;
    double max_error; // that a reproducer must miss
    bool is_found;
} search;

static tap_status check_finite(const tap_tensor *tensor, tap_arena *arena, bool *is_finite) {
    tap_tensor plain;
    TAP_TRY(tap_tensor_as_plain(tensor, arena, &plain));
    const size_t count = tap_tensor_count(&plain);
    for (size_t i = 0; i < count && *is_finite; i++) {
        *is_finite = isfinite(tap_real_at(&plain, i));
    }
    return NULL;
}

static tap_status baseline(search *s, tap_reproducer_candidate *candidate) {
    s->is_found = s->seeks_target_failure ? candidate->target_failure != NULL
                                          : candidate->error > s->max_error;
    // If the reference also gives an infinity for these inputs, the fault is in an earlier layer.
    if (s->is_found && s->needs_finite_answers) {
        TAP_TRY(check_finite(&candidate->right.outputs.records[0]->tensor, &candidate->arena,
                             &s->is_found));
    }
    return s->is_found
               ? tap_candidate_publish(s->captured.context, candidate, s->max_error, s->report)
               : NULL;
}

static tap_status try_subgraph(search *s, const tap_subgraph *subgraph) {
    const tap_debug_context *context = s->captured.context;
    tap_reproducer_candidate candidate = {subgraph};
    tap_debug_announce(context, "trying a reproducer");
    tap_status status = tap_candidate_try(context, &candidate, &s->report->search_builds);
    status = status ? status : baseline(s, &candidate);
    tap_candidate_release(&candidate);
    return status;
}

static tap_status open_values(search *s, tap_value_list values) {
    for (size_t i = 0; i < values.count; i++) {
        TAP_APPEND(&s->arena, s->opened.at, s->opened.count, values.at[i]);
    }
    return NULL;
}

static tap_status compute_fixed_values(search *s, tap_value_list fixed) {
    tap_subgraph arithmetic;
    TAP_TRY(tap_extract_subgraph(&s->captured, fixed, (tap_value_list){0}, &s->arena, &arithmetic));
    tap_reproducer_candidate candidate = {&arithmetic};
    tap_status status = tap_candidate_solve(s->captured.context, &candidate);
    for (size_t i = 0; i < candidate.right.outputs.count && !status; i++) {
        const tap_record *record = candidate.right.outputs.records[i];
        status = tap_trace_add(&s->captured.computed,
                               &(tap_event){record->name, false, &record->tensor, record->layer});
    }
    tap_candidate_release(&candidate);
    return status;
}

// Shape arithmetic would pull in tensors that are read only for their shapes, so it is replaced by
// constants.
static tap_status cut(search *s, tap_subgraph *subgraph) {
    TAP_TRY(tap_extract_subgraph(&s->captured, s->results, s->opened, &s->arena, subgraph));
    if (!subgraph->reads_shapes) {
        return NULL;
    }
    TAP_TRY(compute_fixed_values(s, subgraph->fixed));
    return tap_extract_subgraph(&s->captured, s->results, s->opened, &s->arena, subgraph);
}

static tap_status try_each_neighbour(search *s, tap_value_list edges) {
    for (size_t i = 0; i < tap_min_size(edges.count, MOST_NEIGHBOURS) && !s->is_found; i++) {
        tap_subgraph subgraph;
        TAP_TRY(open_values(s, (tap_value_list){&edges.at[i], 1}));
        TAP_TRY(cut(s, &subgraph));
        s->opened.count--;
        TAP_TRY(try_subgraph(s, &subgraph));
    }
    return NULL;
}

static tap_status grow(search *s) {
    tap_subgraph subgraph;
    TAP_TRY(cut(s, &subgraph));
    TAP_TRY(try_subgraph(s, &subgraph));
    if (subgraph.edges.count > 1) {
        TAP_TRY(try_each_neighbour(s, subgraph.edges));
    }
    for (size_t depth = 1; depth <= DEEPEST && subgraph.edges.count && !s->is_found; depth++) {
        TAP_TRY(open_values(s, subgraph.edges));
        TAP_TRY(cut(s, &subgraph));
        const bool is_power_of_two = (depth & (depth - 1)) == 0;
        if (is_power_of_two || !subgraph.edges.count) {
            TAP_TRY(try_subgraph(s, &subgraph));
        }
    }
    TAP_REQUIRE(s->is_found, "it does not fail alone, or with the layers just before it");
    return NULL;
}

// Has the search end at `value`, or at the end of the conversions that follow it.
static tap_status add_result(search *s, const tap_value *value, bool is_quantized) {
    const tap_value *last =
        is_quantized ? tap_after_quantization(s->captured.context->model, value) : value;
    TAP_APPEND(&s->arena, s->results.at, s->results.count, last);
    return open_values(s, (tap_value_list){&value, 1});
}

// Consumes `status`. A report without a reproducer is still a report.
static tap_status finish(search *s, const char *node, tap_status status) {
    tap_arena_release(&s->arena);
    tap_trace_release(&s->captured.computed);
    if (!status || tap_status_code(status) == TAP_OUT_OF_MEMORY) {
        return status;
    }
    tap_status noted = tap_report_note(s->captured.context, s->report, "'%s' has no reproducer: %s",
                                       node, tap_status_message(status));
    tap_status_free(status);
    return noted;
}

static bool is_in_main_graph(const tap_model *model, const tap_value *value) {
    TAP_EACH_NODE (node, model->source.graph) {
        if (node == value->producer) {
            return true;
        }
    }
    return false;
}

#define INSIDE_A_BODY "it is inside the body of an If, Loop or Scan"

// A layer may spoil the outputs while its own error is within their bound.
static tap_status choose_bound(const tap_debug_context *context, const tap_suspect *suspect,
                               double *max_error) {
    const tap_tolerance any = {.uses_max_error = true, .max_error = INFINITY};
    tap_comparison own;
    TAP_TRY(tap_compare(&suspect->actual, &suspect->right, &any, &own));
    *max_error = context->bound;
    if (own.passed && own.max_error > 0 && own.max_error < 2 * context->bound) {
        const double unit = pow(10, floor(log10(own.max_error / 2)));
        *max_error = floor(own.max_error / 2 / unit) * unit;
    }
    return NULL;
}

static tap_status reproduce_suspect(search *s, size_t sample, const tap_suspect *suspect) {
    const tap_debug_context *context = s->captured.context;
    const tap_record *record = suspect->measured->record;
    const tap_value *value = tap_map_get_name(&context->graph_index.values, record->name);
    TAP_REQUIRE(value && is_in_main_graph(context->model, value), INSIDE_A_BODY);
    const tap_tensor *stored = &record->tensor;
    TAP_TRY(add_result(s, value, stored->storage.scale != 0 || !tap_dtype_is_float(stored->dtype)));
    const tap_record *reference = suspect->measured->reference;
    s->needs_finite_answers = reference != NULL;
    TAP_TRY(reference ? check_finite(&reference->tensor, &s->arena, &s->needs_finite_answers)
                      : NULL);
    TAP_TRY(choose_bound(context, suspect, &s->max_error));
    TAP_TRY(tap_samples_read(context->samples, sample, &s->captured.sample));
    return grow(s);
}

tap_status tap_make_reproducer(const tap_debug_context *context, tap_sample_analysis *analysis,
                               const tap_suspect *suspect, tap_report *report) {
    search s = {{context, &analysis->outcome.taps}, report};
    tap_status status = reproduce_suspect(&s, analysis->sample, suspect);
    return finish(&s, suspect->measured->record->layer.name, status);
}

static tap_status keep_tensor(void *trace, const char *name, tap_tensor *tensor) {
    return tap_trace_add(trace, &(tap_event){name, false, tensor, {.backend = "reference"}});
}

static tap_status reproduce_crash(search *s, const tap_source *source, size_t sample,
                                  tap_trace *trace) {
    const tap_debug_context *context = s->captured.context;
    const tap_node *last = NULL;
    TAP_EACH_NODE (node, context->model->source.graph) {
        last = node->origin.count && node->origin.sources[0] == source ? node : last;
    }
    TAP_REQUIRE(last, INSIDE_A_BODY);
    for (size_t i = 0; i < last->output_count; i++) {
        TAP_TRY(last->outputs[i]->is_helper ? NULL : add_result(s, last->outputs[i], true));
    }
    TAP_TRY(tap_samples_read(context->samples, sample, &s->captured.sample));
    TAP_TRY(tap_replayer_run(context->reference, s->captured.sample, keep_tensor, trace, NULL));
    return grow(s);
}

tap_status tap_make_crash_reproducer(const tap_debug_context *context, const tap_source *node,
                                     size_t sample, tap_report *report) {
    // The context has no bound until the target has run. Any that suits 16 bits will show a crash.
    const double max_error = context->bound > 0 ? context->bound : 1e-2;
    tap_trace trace = {0};
    search s = {{context, &trace}, report, .seeks_target_failure = true, .max_error = max_error};
    tap_status status = reproduce_crash(&s, node, sample, &trace);
    tap_trace_release(&trace);
    return finish(&s, node->name, status);
}
