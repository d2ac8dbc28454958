#include "session/buckets/padding_check.h"

#include <math.h>
#include <string.h>

#include "ops/quantized/linear.h"
#include "session/internal.h"
#include "tensor/parts.h"

// Sums of other lengths round otherwise, and in a quantised model that may move a code by a step.
#define FLOAT_BOUND 1e-3
#define QUANTIZED_BOUND 5e-2

static tap_status fit_feeds(const tap_model *model, const tap_bucketing *bucketing,
                            const tap_feed *feeds, size_t count, const tap_bucket_sizes *sizes,
                            tap_arena *arena, tap_feed **fitted) {
    tap_tensor *tensors = TAP_NEW(arena, tap_tensor, count);
    *fitted = TAP_NEW(arena, tap_feed, count);
    TAP_CHECK_ALLOC(tensors && *fitted);
    for (size_t i = 0, input = 0; i < count; i++) {
        TAP_TRY(tap_model_find_input(model, feeds[i].name, &input));
        const tap_shape shape =
            tap_shape_with_sizes(&bucketing->ports[input], &feeds[i].tensor->shape, sizes);
        (*fitted)[i] = feeds[i];
        if (!tap_shape_equal(&shape, &feeds[i].tensor->shape)) {
            TAP_TRY(tap_fit_to_sizes(&bucketing->ports[input], feeds[i].tensor, sizes, arena,
                                     &tensors[i]));
            (*fitted)[i].tensor = &tensors[i];
        }
    }
    return NULL;
}

tap_status tap_pad_call(const tap_model *model, const tap_bucketing *bucketing, tap_arena *arena,
                        tap_padded_call *call) {
    call->padded = NULL;
    call->sizes = tap_unknown_sizes();
    for (size_t i = 0, input = 0; i < call->count; i++) {
        const tap_feed *feed = &call->feeds[i];
        TAP_REQUIRE(feed->name && feed->tensor, "each feed needs a name and a tensor");
        TAP_TRY(tap_model_find_input(model, feed->name, &input));
        TAP_TRY(tap_note_sizes(bucketing, input, feed->name, &feed->tensor->shape, &call->sizes));
    }
    TAP_TRY(tap_choose_buckets(bucketing, &call->sizes, &call->chosen));
    return memcmp(&call->sizes, &call->chosen, sizeof call->sizes) == 0
               ? NULL
               : fit_feeds(model, bucketing, call->feeds, call->count, &call->chosen, arena,
                           &call->padded);
}

// An axis may be longer than its dimension by a constant, as after a token is put in front.
tap_status tap_cut_output(const tap_model *model, const tap_bucketing *bucketing,
                          const tap_padded_call *call, size_t output, tap_arena *arena,
                          tap_tensor *tensor) {
    const tap_padded_port *port = &bucketing->ports[tap_model_input_count(model) + output];
    tap_tensor part;
    TAP_TRY(tap_tensor_as_plain(tensor, arena, &part));
    const tap_view whole = tap_tensor_view(&part);
    for (int axis = 0; axis < part.shape.rank; axis++) {
        const size_t number = port->buckets[axis];
        const int64_t padding =
            number ? call->chosen.of[number - 1] - call->sizes.of[number - 1] : 0;
        part.shape.dims[axis] = tap_max(part.shape.dims[axis] - padding, 0);
    }
    if (tap_shape_equal(&part.shape, &tensor->shape)) {
        *tensor = part;
        return NULL;
    }
    part.storage.strides = whole.strides;
    return tap_tensor_clone(&part, arena, tensor);
}

typedef struct checker {
    const tap_model *model;
    tap_bucketing *bucketing;
    const tap_padded_call *call;
    tap_session *on_cpu;
    tap_arena arena;
} checker;

// `shrinkage` is by how much an axis is shorter when its dimension is shorter by `step`.
static tap_status note_shrinkage(const checker *c, size_t output, int axis, size_t bucket,
                                 int64_t step, int64_t shrinkage) {
    const tap_port *declared = tap_model_output(c->model, output);
    uint8_t *number = &c->bucketing->ports[tap_model_input_count(c->model) + output].buckets[axis];
    const char *name = c->bucketing->buckets[bucket].dimension;
    const bool is_named =
        *number && axis < declared->shape.rank && declared->dim_names[axis] &&
        strcmp(declared->dim_names[axis], c->bucketing->buckets[*number - 1].dimension) == 0;
    const bool follows = *number == bucket + 1;
    TAP_REQUIRE(is_named || shrinkage == (follows ? step : 0) ||
                    (shrinkage == 1 && step == 1 && !*number),
                "axis %d of output '%s' does not grow one for one with '%s' alone, so its padding "
                "cannot be cut off; run without --buckets",
                axis, declared->name, name);
    *number = *number || !shrinkage ? *number : (uint8_t)(bucket + 1);
    return NULL;
}

// A stride hides behind a small step, so the last is as large as the padding.
static tap_status find_followers(checker *c, size_t bucket, const tap_shape *whole,
                                 tap_shape *shapes) {
    const tap_padded_call *call = c->call;
    const int64_t full = call->chosen.of[bucket];
    const int64_t steps[] = {1, 2, 3, full / 2, full - 1, full - call->sizes.of[bucket]};
    for (size_t s = 0; s < TAP_COUNT_OF(steps) && full > 1; s++) {
        tap_bucket_sizes sizes = call->chosen;
        sizes.of[bucket] -= tap_clamp(steps[s], 1, full - 1);
        tap_feed *feeds = NULL;
        TAP_TRY(fit_feeds(c->model, c->bucketing, call->padded, call->count, &sizes, &c->arena,
                          &feeds));
        tap_status status = tap_session_infer(c->on_cpu, feeds, call->count, shapes);
        // The model need not take every size.
        if (tap_dismiss(&status, TAP_INVALID)) {
            continue;
        }
        TAP_TRY(status);
        for (size_t i = 0; i < tap_model_output_count(c->model); i++) {
            for (int axis = 0; axis < tap_min(whole[i].rank, shapes[i].rank); axis++) {
                TAP_TRY(note_shrinkage(c, i, axis, bucket, full - sizes.of[bucket],
                                       whole[i].dims[axis] - shapes[i].dims[axis]));
            }
        }
    }
    return NULL;
}

static double bound_of(const tap_graph *graph) {
    TAP_EACH_NODE (node, graph) {
        if (tap_is_quantize(node) || node->op == &tap_op_dynamic_quantize_linear ||
            node->op == &tap_op_dynamic_quantize_matmul) {
            return QUANTIZED_BOUND;
        }
    }
    return FLOAT_BOUND;
}

static const char *describe_padding(checker *c) {
    const char *text = "";
    for (size_t i = 0; text && i < c->bucketing->count; i++) {
        if (c->call->sizes.of[i] != c->call->chosen.of[i]) {
            text =
                tap_arena_format(&c->arena, "%s%s'%s' from %lld to %lld", text,
                                 *text ? " and " : "", c->bucketing->buckets[i].dimension,
                                 (long long)c->call->sizes.of[i], (long long)c->call->chosen.of[i]);
        }
    }
    return text ? text : "the inputs";
}

static tap_status compare(checker *c, size_t output, const tap_tensor *cut,
                          const tap_tensor *right) {
    const char *name = tap_model_output(c->model, output)->name;
    TAP_REQUIRE(tap_shape_equal(&cut->shape, &right->shape),
                "padding %s makes output '%s' %s and not %s; run without --buckets",
                describe_padding(c), name, tap_shape_text(&cut->shape).chars,
                tap_shape_text(&right->shape).chars);
    tap_part_error worst;
    TAP_TRY(tap_error_by_parts(cut, right, false, &worst));
    TAP_REQUIRE(worst.error <= bound_of(c->model->fused[0]),
                "padding %s changes output '%s' by %.1e of its size, so the model reads the "
                "padding; pad its mask with the value "
                "that hides a position (--pad), or run without --buckets",
                describe_padding(c), name, worst.error);
    return NULL;
}

static tap_status check(checker *c) {
    const tap_padded_call *call = c->call;
    const size_t count = tap_model_output_count(c->model);
    tap_tensor *results = TAP_NEW(&c->arena, tap_tensor, 2 * count);
    tap_shape *shapes = TAP_NEW(&c->arena, tap_shape, 2 * count);
    TAP_CHECK_ALLOC(results && shapes);
    for (size_t i = 0; i < 2 * count; i++) {
        if (i == 0) {
            TAP_TRY(tap_session_repeat(c->on_cpu, call->feeds, call->count, 0));
        } else if (i == count) {
            TAP_TRY_IN(tap_session_repeat(c->on_cpu, call->padded, call->count, 0),
                       "after padding %s", describe_padding(c));
        }
        TAP_TRY(tap_tensor_clone(tap_session_output(c->on_cpu, i % count), &c->arena, &results[i]));
        shapes[i % count] = results[i].shape;
    }
    // In a model of several stages, data may decide a size.
    for (size_t i = 0; i < c->bucketing->count && tap_session_describe(c->on_cpu)->stages == 1;
         i++) {
        TAP_TRY(find_followers(c, i, shapes, shapes + count));
    }
    for (size_t i = 0; i < count; i++) {
        TAP_TRY(tap_cut_output(c->model, c->bucketing, call, i, &c->arena, &results[count + i]));
        TAP_TRY(compare(c, i, &results[count + i], &results[i]));
    }
    return NULL;
}

tap_status tap_check_padding(const tap_model *model, const tap_options *options,
                             tap_bucketing *bucketing, const tap_padded_call *call) {
    checker c = {model, bucketing, call};
    const tap_options on_cpu = {sizeof on_cpu, .threads = options->threads, .fixed = options->fixed,
                                .fixed_count = options->fixed_count};
    tap_status status = tap_session_create_here(model, &on_cpu, &c.on_cpu);
    status = status ? status : check(&c);
    tap_session_free(c.on_cpu);
    tap_arena_release(&c.arena);
    return status;
}
