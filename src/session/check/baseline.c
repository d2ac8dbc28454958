#include "session/check/baseline.h"

#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "ops/op.h"
#include "session/backends.h"
#include "session/internal.h"
#include "session/rounded_weights.h"
#include "tensor/parts.h"

// Anything lower is taken for a mask.
#define LOWEST_REAL (-1e8)

// Does something with each tensor of a run on the CPU, which it may change.
typedef tap_status hook(tap_baseline *baseline, const tap_event *event);

struct tap_baseline {
    const tap_check *check;
    const tap_subject *subject;
    tap_session *exact;
    tap_results right; // of a run that follows nothing; made once
    tap_arena scratch;
    // These belong to the run under way.
    hook *hook;
    tap_results *results;
    double *errors;
    uint64_t noise;
    tap_arena *arena;
    tap_map *extremes;
};

tap_results tap_blank_results(void) {
    return (tap_results){{.stays_in_memory = true}, {.stays_in_memory = true}};
}

void tap_results_release(tap_results *results) {
    tap_trace_release(&results->outputs);
    tap_trace_release(&results->followed);
    *results = tap_blank_results();
}

static tap_status on_tensor(void *user, const tap_event *event) {
    tap_baseline *baseline = user;
    tap_status status = baseline->hook ? baseline->hook(baseline, event) : NULL;
    tap_arena_reset(&baseline->scratch);
    return status;
}

static tap_status open_replay(tap_baseline *baseline, const tap_graph *graph,
                              tap_session **session) {
    const tap_check *check = baseline->check;
    const tap_options options = {.size = sizeof options,
                                 .isa = check->options->isa,
                                 .no_fusion = true,
                                 .fixed = check->options->fixed,
                                 .fixed_count = check->options->fixed_count,
                                 .observer = {baseline, on_tensor, .skips_helpers = true},
                                 .shared_threads = check->options->shared_threads};
    return tap_session_create_replay(check->model, graph, &options, session);
}

tap_status tap_baseline_open(const tap_check *check, const tap_subject *subject,
                             tap_baseline **baseline) {
    *baseline = malloc(sizeof **baseline);
    TAP_CHECK_ALLOC(*baseline);
    **baseline = (tap_baseline){check, subject, .right = tap_blank_results()};
    return open_replay(*baseline, check->graph, &(*baseline)->exact);
}

void tap_baseline_close(tap_baseline *baseline) {
    if (baseline) {
        tap_session_free(baseline->exact);
        tap_results_release(&baseline->right);
        tap_arena_release(&baseline->scratch);
        free(baseline);
    }
}

// `outputs` may be NULL.
static tap_status run(tap_baseline *baseline, tap_session *session, const tap_feed *feeds,
                      hook *on_each, tap_trace *outputs) {
    const tap_check *check = baseline->check;
    baseline->hook = on_each;
    TAP_TRY(tap_session_repeat(session, feeds, check->feed_count, check->seed));
    return outputs ? tap_trace_add_outputs(outputs, check->model, session) : NULL;
}

static bool is_computed(const tap_event *event) {
    return strcmp(event->layer.backend, "host") != 0 && strcmp(event->layer.backend, "input") != 0;
}

static tap_status measure(tap_baseline *baseline, const tap_tensor *actual, const tap_tensor *right,
                          size_t index) {
    tap_tensor plain[2];
    tap_part_error worst;
    TAP_TRY(tap_tensor_as_plain(actual, &baseline->scratch, &plain[0]));
    TAP_TRY(tap_tensor_as_plain(right, &baseline->scratch, &plain[1]));
    const bool is_inside = index >= tap_model_output_count(baseline->check->model);
    TAP_TRY(tap_error_by_parts(&plain[0], &plain[1], is_inside, &worst));
    baseline->errors[index] = fmax(baseline->errors[index], worst.error);
    return NULL;
}

static tap_status follow(tap_baseline *baseline, const tap_event *event) {
    const tap_followed *followed = tap_map_get_name(&baseline->subject->followed, event->name);
    const tap_record *record = followed && is_computed(event)
                                   ? tap_trace_take(&baseline->results->followed, event->name)
                                   : NULL;
    if (!record) {
        return NULL;
    }
    TAP_TRY(followed->is_judged ? measure(baseline, &record->tensor, event->tensor, followed->index)
                                : NULL);
    return tap_tensor_copy(&record->tensor, (tap_tensor *)event->tensor);
}

static tap_status judge(tap_baseline *baseline, tap_results *results, tap_trace *right) {
    const bool follows = results->followed.count;
    if (follows || !right->count) {
        tap_trace_rewind(&results->followed);
        tap_status status =
            run(baseline, baseline->exact, baseline->check->feeds, follows ? follow : NULL, right);
        // The CPU may be unable to go on from what it was given, such as an index out of range.
        if (follows && tap_dismiss(&status, TAP_INVALID)) {
            baseline->errors[0] = INFINITY;
            return NULL;
        }
        TAP_TRY(status);
    }
    for (size_t i = 0; i < results->outputs.count && i < right->count; i++) {
        TAP_TRY(
            measure(baseline, &results->outputs.records[i]->tensor, &right->records[i]->tensor, i));
        tap_arena_reset(&baseline->scratch);
    }
    return NULL;
}

tap_status tap_baseline_compare(tap_baseline *baseline, tap_results *results, double *errors) {
    memset(errors, 0, baseline->subject->judged_count * sizeof *errors);
    baseline->results = results;
    baseline->errors = errors;
    tap_results own = tap_blank_results();
    tap_status status =
        judge(baseline, results, results->followed.count ? &own.outputs : &baseline->right.outputs);
    tap_results_release(&own);
    return status;
}

static void keep_11_bits(const tap_tensor *tensor) {
    enum { DROPPED = 13, HALF = 1 << (DROPPED - 1) };
    uint32_t *bits = tensor->data;
    const size_t count = tensor->storage.dtype == TAP_FLOAT32 ? tap_tensor_count(tensor) : 0;
    for (size_t i = 0; i < count; i++) {
        // The top of the range is left alone, where rounding up would make an infinity.
        const bool is_ordinary = (bits[i] & 0x7F000000) != 0x7F000000;
        bits[i] = is_ordinary ? (bits[i] + HALF) >> DROPPED << DROPPED : bits[i];
    }
}

// Moves each value by a code, since in fixed point the NPU's result is often off by one.
static void dither(tap_baseline *baseline, const tap_tensor *codes) {
    const int64_t low = (int64_t)tap_dtype_lowest(codes->dtype);
    const int64_t high = (int64_t)tap_dtype_highest(codes->dtype);
    for (size_t i = 0, count = tap_tensor_count(codes); i < count; i++) {
        baseline->noise = baseline->noise * 6364136223846793005U + 1442695040888963407U;
        const uint64_t draw = baseline->noise >> 61;
        if (draw < 2 || count < 16) {
            tap_set_int(codes, i, tap_clamp(tap_int_at(codes, i) + (draw % 2 ? 1 : -1), low, high));
        }
    }
}

static tap_status round_tensor(tap_baseline *baseline, const tap_event *event) {
    if (!is_computed(event)) {
        return NULL;
    }
    if (tap_map_get_name(&baseline->subject->codes, event->name)) {
        dither(baseline, event->tensor);
    } else if (tap_map_get_name(&baseline->subject->on_npu, event->name)) {
        keep_11_bits(event->tensor);
    }
    const bool is_followed = tap_map_get_name(&baseline->subject->followed, event->name);
    return is_followed ? tap_trace_add(&baseline->results->followed, event) : NULL;
}

static tap_status run_rounded(tap_baseline *baseline, tap_arena *arena, tap_session *session) {
    const tap_check *check = baseline->check;
    tap_feed *feeds = TAP_NEW(arena, tap_feed, check->feed_count);
    tap_tensor *inputs = TAP_NEW(arena, tap_tensor, check->feed_count);
    TAP_CHECK_ALLOC(feeds && inputs);
    for (size_t i = 0; i < check->feed_count; i++) {
        feeds[i] = (tap_feed){check->feeds[i].name, &inputs[i]};
        TAP_TRY(tap_tensor_clone(check->feeds[i].tensor, arena, &inputs[i]));
        if (tap_map_get_name(&baseline->subject->on_npu, feeds[i].name)) {
            keep_11_bits(&inputs[i]);
        }
    }
    return run(baseline, session, feeds, round_tensor, &baseline->results->outputs);
}

static bool is_on_npu(const void *subject, const tap_node *node) {
    return tap_map_get_name(&((const tap_subject *)subject)->on_npu, node->inputs[1]->name);
}

// Leaves `session` NULL if the exact one will do.
static tap_status open_rounded(tap_baseline *baseline, bool rounds_weights, tap_arena *arena,
                               tap_session **session) {
    const tap_check *check = baseline->check;
    tap_graph *graph = NULL;
    if (!rounds_weights && !check->options->weights) {
        return NULL;
    }
    TAP_TRY(tap_graph_clone(check->graph, arena, &graph));
    const tap_weight_rounding rounding = {tap_backend_weight_scheme("qnn"), check->options->weights,
                                          rounds_weights ? keep_11_bits : NULL, is_on_npu,
                                          baseline->subject};
    TAP_TRY(tap_round_graph_weights(graph, &rounding));
    return open_replay(baseline, graph, session);
}

tap_status tap_baseline_round(tap_baseline *baseline, bool rounds_weights, double *errors) {
    tap_results rounded = tap_blank_results();
    tap_arena arena = {0};
    tap_session *own = NULL;
    baseline->results = &rounded;
    tap_status status = open_rounded(baseline, rounds_weights, &arena, &own);
    status = status ? status : run_rounded(baseline, &arena, own ? own : baseline->exact);
    tap_session_free(own);
    // If rounding alone makes the run fail, it explains nothing.
    if (tap_dismiss(&status, TAP_INVALID)) {
        memset(errors, 0, baseline->subject->judged_count * sizeof *errors);
    } else if (!status) {
        status = tap_baseline_compare(baseline, &rounded, errors);
    }
    tap_arena_release(&arena);
    tap_results_release(&rounded);
    return status;
}

static tap_status note_extremes(tap_baseline *baseline, const tap_event *event) {
    tap_extremes *found = tap_map_get_name(baseline->extremes, event->name);
    tap_tensor dense;
    TAP_TRY(tap_tensor_as_dense(event->tensor, &baseline->scratch, &dense));
    if (!found) {
        const tap_extremes first = {dense.shape, dense.dtype, {0, 0}};
        const char *name = event->name;
        found = tap_arena_copy(baseline->arena, &first, sizeof first);
        TAP_CHECK_ALLOC(found);
        TAP_TRY(tap_arena_keep(baseline->arena, &name));
        TAP_TRY(tap_map_put_name(baseline->extremes, baseline->arena, name, found));
    }
    tap_interval range = tap_contents_of(&dense).finite;
    // A cast of minus infinity, which a Where then discards, gives the lowest integer.
    if (tap_dtype_is_float(dense.dtype) ? range.low < LOWEST_REAL
                                        : range.low <= (double)INT64_MIN) {
        range.low = 0;
    }
    found->range = tap_interval_hull(found->range, range);
    return NULL;
}

tap_status tap_baseline_measure_layers(tap_baseline *baseline, tap_arena *arena,
                                       tap_map *extremes) {
    baseline->arena = arena;
    baseline->extremes = extremes;
    return run(baseline, baseline->exact, baseline->check->feeds, note_extremes, NULL);
}
