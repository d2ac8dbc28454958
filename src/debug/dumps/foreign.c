#include "debug/dumps/foreign.h"

#include <math.h>

#include "debug/replay/metrics.h"
#include "ops/quantized/linear.h"

// Both tolerances are below the error that makes a layer a suspect, so a false match cannot accuse
// one.
#define SOUND_IN_FLOAT32 4e-4
#define SOUND_OTHERWISE 5e-3

tap_status tap_try_on_host(tap_replayer *replayer, const tap_sample *sample, tap_hook *hook,
                           void *user, tap_expected_outputs *answers) {
    tap_status status = tap_replayer_run(replayer, sample, hook, user, answers);
    tap_dismiss(&status, TAP_INVALID);
    return status;
}

tap_status tap_foreign_values(const tap_tensor *stored, tap_arena *arena, tap_tensor *values) {
    const tap_record record = {.tensor = *stored, .layer.backend = "qnn"};
    return tap_record_values(&record, arena, values);
}

// HTP widens each value to the float32 just beyond it.
static bool is_widened(double value, double half) {
    return fabs(value - half) <= fmax(0x1p-23 * fabs(value), 0x1p-36) && (half != 0 || value == 0);
}

static tap_status narrow_if_widened(tap_tensor *tensor, bool needs_proof, tap_arena *arena) {
    if (tensor->storage.dtype != TAP_FLOAT32 || tensor->dtype != TAP_FLOAT32) {
        return NULL;
    }
    tap_tensor narrow = *tensor;
    narrow.storage.dtype = TAP_FLOAT16;
    TAP_TRY(tap_tensor_allocate(&narrow, arena));
    // Zeros and small whole numbers fit in float16 whatever computed them.
    bool needs_every_bit = false;
    for (size_t i = 0, count = tap_tensor_count(tensor); i < count; i++) {
        const double value = tap_real_at(tensor, i);
        tap_set_real(&narrow, i, value);
        if (tap_real_at(&narrow, i) != value && !is_widened(value, tap_real_at(&narrow, i))) {
            return NULL;
        }
        needs_every_bit |= ((const uint16_t *)narrow.data)[i] & 1;
    }
    *tensor = needs_every_bit || !needs_proof ? narrow : *tensor;
    return NULL;
}

tap_status tap_undo_widening(tap_tensor *tensor, tap_arena *arena) {
    return narrow_if_widened(tensor, true, arena);
}

double tap_misfit(const tap_tensor *values, const tap_tensor *host, const tap_storage *storage) {
    tap_metrics metrics = {0};
    tap_metrics_add(&metrics, values, host, true);
    const double sound = storage->dtype == TAP_FLOAT32 ? SOUND_IN_FLOAT32 : SOUND_OTHERWISE;
    const double misfit = tap_metrics_relative(&metrics) / sound;
    const bool has_steps = storage->scale != 0 && !metrics.mismatched;
    return has_steps ? fmin(misfit, tap_metrics_rms(&metrics) / storage->scale) : misfit;
}

tap_status tap_add_foreign(tap_trace *taps, const char *name, const tap_tensor *tensor) {
    const tap_event event = {name, false, tensor, {.name = "", .op = "", .backend = "qnn"}};
    return tap_trace_add(taps, &event);
}

// A layer is named after its convolution or matrix product if it has one, and otherwise after its
// last computing node.
static void name_layer(const tap_layer_nodes *layer_nodes, tap_layer *layer) {
    const tap_node *main = NULL;
    for (size_t i = 0; i < layer_nodes->node_count; i++) {
        const tap_node *node = layer_nodes->nodes[i];
        if (!main || tap_is_product(node) || (tap_computes(node) && !tap_is_product(main))) {
            main = node;
        }
    }
    if (main && main->origin.count) {
        layer->name = main->origin.sources[0]->name;
        layer->op = main->origin.sources[0]->op;
        layer->sources = main->origin.sources;
        layer->source_count = 1;
    }
}

tap_status tap_describe_foreign(const tap_graph_index *graph_index, tap_trace *taps,
                                tap_session_info *info) {
    tap_arena scratch = {0};
    tap_status status = NULL;
    *info = (tap_session_info){.backend = "qnn", .isa = "unknown", .precision = TAP_FLOAT32};
    for (size_t i = 0; i < taps->count && !status; i++) {
        tap_record *record = taps->records[i];
        const tap_storage *storage = &record->tensor.storage;
        if (storage->dtype == TAP_FLOAT16 || storage->scale != 0) {
            info->precision = TAP_FLOAT16;
        }
        tap_layer_nodes layer_nodes;
        tap_arena_reset(&scratch);
        status = tap_find_layer_nodes(graph_index, taps, record->name, &scratch, &layer_nodes);
        name_layer(&layer_nodes, &record->layer);
    }
    tap_arena_release(&scratch);
    // Where some tensors were widened from float16, so were all that fit in it.
    for (size_t i = 0; i < taps->count && !status && info->precision == TAP_FLOAT16; i++) {
        status = narrow_if_widened(&taps->records[i]->tensor, false, &taps->arena);
    }
    return status;
}
