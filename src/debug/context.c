#include "debug/context.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/sized.h"
#include "debug/replay/activations.h"
#include "debug/replay/weights.h"
#include "plan/constraints.h"
#include "session/model.h"

tap_status tap_read_debug_options(const tap_debug_options *given, tap_debug_options *settings) {
    enum { DEFAULT_TIME_LIMIT = 600 };
    TAP_TRY(TAP_READ_SIZED(tap_debug_options, given, settings));
    settings->time_limit = settings->time_limit > 0 ? settings->time_limit : DEFAULT_TIME_LIMIT;
    return NULL;
}

tap_status tap_debug_context_open(tap_debug_context *context) {
    TAP_REQUIRE(!tap_model_compilation(context->model),
                "a compiled file has no nodes to replay; give the model that it came from");
    TAP_TRY(tap_graph_index_build(context->model, &context->graph_index));
    const tap_replayer_options plain = {.threads = 1,
                                        .overrides = context->options.overrides,
                                        .override_count = context->options.override_count};
    TAP_TRY(tap_replayer_open(context->model, &context->graph_index, &plain, &context->reference));
    context->baseline = context->reference;
    return NULL;
}

// The bits of the coarsest type that the target held any of the model's real numbers in.
static size_t fewest_bits(const tap_outcome *outcome) {
    size_t fewest = outcome->info.precision ? tap_dtype_bits(outcome->info.precision) : 32;
    for (size_t i = 0; i < outcome->taps.count; i++) {
        const tap_tensor *tensor = &outcome->taps.records[i]->tensor;
        if (tap_dtype_is_float(tensor->dtype)) {
            fewest = tap_min_size(fewest, tap_dtype_bits(tensor->storage.dtype));
        }
    }
    return outcome->info.weights ? tap_min_size(fewest, 8) : fewest;
}

// Gives the model's graph with its products rounded as in this run, or NULL if none were.
static tap_status round_products(tap_debug_context *context, const tap_outcome *outcome,
                                 const tap_graph **graph) {
    tap_graph *copy = NULL;
    bool rounds_weights = false;
    TAP_TRY(tap_graph_clone(context->model->folded[0], &context->rounded_arena, &copy));
    TAP_TRY(tap_assign_constraints(copy));
    TAP_TRY(tap_round_weights(copy, outcome, &rounds_weights));
    TAP_TRY(tap_round_activations(copy, outcome, &context->rounds_activations));
    *graph = rounds_weights || context->rounds_activations ? copy : NULL;
    return NULL;
}

tap_status tap_debug_context_adapt(tap_debug_context *context, const tap_outcome *outcome) {
    if (context->exact) {
        return NULL;
    }
    const tap_graph *rounded = NULL;
    TAP_TRY(round_products(context, outcome, &rounded));
    const size_t quantized = context->rounds_activations ? 8 : context->graph_index.quantized_bits;
    const size_t bits = tap_min_size(fewest_bits(outcome), quantized ? quantized : 32);
    const double usual = bits > 16 ? 1e-3 : bits > 8 ? 1e-2 : 5e-2;
    context->bound = context->settings.max_error > 0 ? context->settings.max_error : usual;
    context->threshold = fmin(context->bound, fmin(usual, 1e-2)) * 0.8;
    const tap_session_info *info = &outcome->info;
    const bool doubts_kernels = info->precision == TAP_FLOAT32 && !info->weights;
    tap_replayer_options options = {.is_quick = !doubts_kernels,
                                    .threads = info->threads,
                                    .overrides = context->options.overrides,
                                    .override_count = context->options.override_count};
    TAP_TRY(tap_replayer_open(context->model, &context->graph_index, &options, &context->exact));
    context->baseline = context->exact;
    options.graph = rounded;
    if (!options.graph) {
        context->rounded = context->exact;
        return NULL;
    }
    return tap_replayer_open(context->model, &context->graph_index, &options, &context->rounded);
}

void tap_debug_context_close(tap_debug_context *context) {
    if (context->rounded != context->exact) {
        tap_replayer_close(context->rounded);
    }
    tap_replayer_close(context->exact);
    tap_replayer_close(context->reference);
    tap_arena_release(&context->rounded_arena);
    tap_graph_index_release(&context->graph_index);
}

void tap_debug_announce(const tap_debug_context *context, const char *format, ...) {
    if (context->settings.on_progress) {
        tap_text text;
        va_list list;
        va_start(list, format);
        vsnprintf(text.chars, sizeof text.chars, format, list);
        va_end(list);
        context->settings.on_progress(context->settings.user, text.chars);
    }
}
