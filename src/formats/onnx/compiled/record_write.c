#include <string.h>

#include "formats/onnx/compiled/record.h"
#include "formats/onnx/export/encode.h"

static void put_sources(tap_message *message, uint32_t number, tap_origin origin) {
    for (size_t i = 0; i < origin.count; i++) {
        tap_put_int(message, number, (int64_t)origin.sources[i]->index);
    }
}

static void put_tensors(tap_message *message, uint32_t number, tap_prebuilt_tensors tensors) {
    for (size_t i = 0; i < tensors.count; i++) {
        const tap_prebuilt_tensor *t = &tensors.at[i];
        tap_message port = {message->arena};
        tap_put_string(&port, PORT_NAME, t->name);
        tap_put_string(&port, PORT_WIRE, t->wire);
        tap_put_int(&port, PORT_TYPE, t->form.dtype);
        for (int axis = 0; axis < t->form.shape.rank; axis++) {
            tap_put_int(&port, PORT_DIMS, t->form.shape.dims[axis]);
        }
        tap_put_int(&port, PORT_STORED_TYPE, t->form.storage.dtype);
        tap_put_int(&port, PORT_LAYOUT, t->form.storage.layout);
        tap_put_float(&port, PORT_SCALE, t->form.storage.scale);
        tap_put_int(&port, PORT_ZERO_POINT, t->form.storage.zero_point);
        tap_put_int(&port, PORT_IS_TAP, t->is_tap);
        tap_put_int(&port, PORT_IS_GUARD, t->is_guard);
        tap_put_int(&port, PORT_IS_HELPER, t->is_helper);
        tap_put_int(&port, PORT_IS_COPY, t->is_copy);
        tap_put_string(&port, PORT_LAYER, t->layer.name);
        tap_put_string(&port, PORT_OP, t->layer.op);
        tap_put_string(&port, PORT_LOWERING, t->layer.lowering ? t->layer.lowering : "");
        put_sources(&port, PORT_SOURCES, (tap_origin){t->layer.sources, t->layer.source_count});
        if (number == PREBUILT_INPUT) {
            tap_put_float(&port, PORT_LOWEST, (float)t->safe.low);
            tap_put_float(&port, PORT_HIGHEST, (float)t->safe.high);
            tap_put_int(&port, PORT_TAKES_NAN, t->is_only_moved);
        }
        tap_put_message(message, number, port);
    }
}

static void put_shape(tap_message *message, uint32_t number, const tap_shape *shape) {
    tap_message dims = {message->arena};
    for (int axis = 0; axis < shape->rank; axis++) {
        tap_put_int(&dims, SHAPE_DIMS, shape->dims[axis]);
    }
    if (shape->rank >= 0) {
        tap_put_message(message, number, dims);
    }
}

static void put_layers(tap_message *graph, tap_built_layers layers) {
    for (const tap_built_layer *built = layers.at; built != layers.at + layers.count; built++) {
        const tap_timing *timing = &built->timing;
        tap_message layer = {graph->arena};
        tap_put_string(&layer, LAYER_NAME, timing->layer.name);
        tap_put_string(&layer, LAYER_OP, timing->layer.op);
        put_sources(&layer, LAYER_SOURCES,
                    (tap_origin){timing->layer.sources, timing->layer.source_count});
        tap_put_string(&layer, LAYER_KERNEL, timing->kernel);
        tap_put_int(&layer, LAYER_FLOPS, (int64_t)timing->flops);
        tap_put_int(&layer, LAYER_READER, (int64_t)built->reader);
        for (size_t i = 0; i < built->op_count; i++) {
            tap_put_string(&layer, LAYER_QNN_OP, built->ops[i]);
        }
        put_shape(&layer, LAYER_INPUT, &timing->inputs[0]);
        put_shape(&layer, LAYER_INPUT, &timing->inputs[1]);
        put_shape(&layer, LAYER_OUTPUT, &timing->output);
        tap_put_message(graph, PREBUILT_LAYER, layer);
    }
}

static void put_variant(tap_message *message, const tap_variant *variant, size_t source_count) {
    for (size_t i = 0; i < source_count; i++) {
        const tap_placement *placement = &variant->placements[i];
        if (placement->backend) {
            tap_message placed = {message->arena};
            tap_put_int(&placed, PLACED_SOURCE, (int64_t)i);
            tap_put_string(&placed, PLACED_BACKEND, placement->backend);
            tap_put_string(&placed, PLACED_REASON, placement->reason);
            tap_put_int(&placed, PLACED_FALLBACK, placement->is_fallback);
            tap_put_int(&placed, PLACED_EXACT, variant->is_exact[i]);
            tap_put_message(message, VARIANT_PLACEMENT, placed);
        }
    }
    for (size_t i = 0; i < variant->graph_count; i++) {
        const tap_prebuilt *prebuilt = &variant->graphs[i];
        tap_message graph = {message->arena};
        tap_put_string(&graph, PREBUILT_NAME, prebuilt->name);
        put_sources(&graph, PREBUILT_SOURCES, prebuilt->origin);
        put_tensors(&graph, PREBUILT_INPUT, prebuilt->inputs);
        put_tensors(&graph, PREBUILT_OUTPUT, prebuilt->outputs);
        tap_put_int(&graph, PREBUILT_USES_FP16, prebuilt->uses_fp16);
        put_layers(&graph, prebuilt->layers);
        tap_put_message(message, VARIANT_GRAPH, graph);
    }
    put_tensors(message, VARIANT_KNOWN, variant->known);
}

static void put_bucketing(tap_message *record, const tap_bucketing *bucketing) {
    for (size_t i = 0; i < bucketing->count; i++) {
        const tap_bucket *bucket = &bucketing->buckets[i];
        tap_message list = {record->arena};
        tap_put_string(&list, BUCKET_DIMENSION, bucket->dimension);
        for (size_t at = 0; at < bucket->sizes.count; at++) {
            tap_put_int(&list, BUCKET_SIZES, bucket->sizes.at[at]);
        }
        tap_put_message(record, RECORD_BUCKET, list);
    }
    for (size_t i = 0; bucketing->count && i < bucketing->port_count; i++) {
        const tap_padded_port *port = &bucketing->ports[i];
        tap_message padded = {record->arena};
        tap_put_bytes(&padded, PADDED_BUCKETS, (tap_bytes){port->buckets, sizeof port->buckets});
        tap_put_bytes(&padded, PADDED_FILLER,
                      (tap_bytes){(const uint8_t *)&port->filler, sizeof port->filler});
        tap_put_message(record, RECORD_PADDED_PORT, padded);
    }
}

tap_message tap_encode_record(tap_arena *arena, const tap_onnx_model *source,
                              const tap_compiled *compiled, const tap_message *graphs) {
    tap_message record = {arena};
    for (size_t i = 0; i < source->source_count; i++) {
        tap_message node = {arena};
        tap_put_string(&node, SOURCE_NAME, source->sources[i]->name);
        tap_put_string(&node, SOURCE_OP, source->sources[i]->op);
        tap_put_message(&record, RECORD_SOURCE, node);
    }
    for (size_t i = 0; i < source->graph->input_count; i++) {
        tap_put_message(&record, RECORD_INPUT, tap_encode_port(arena, &source->inputs[i]));
    }
    for (size_t i = 0; i < compiled->info.shape_count; i++) {
        tap_message variant = {arena};
        if (i) {
            tap_put_message(&variant, VARIANT_ONNX, graphs[i]);
        }
        put_variant(&variant, &compiled->variants[i], source->source_count);
        const size_t input_count = source->graph->input_count;
        for (size_t at = 0; at < input_count; at++) {
            const tap_tensor *value = compiled->info.values[i * input_count + at];
            if (value) {
                tap_put_message(&variant, VARIANT_VALUE,
                                tap_encode_tensor(arena, source->inputs[at].name, value));
            }
        }
        tap_put_message(&record, RECORD_VARIANT, variant);
    }
    tap_put_int(&record, RECORD_NO_FUSION, compiled->no_fusion);
    tap_put_int(&record, RECORD_WEIGHTS, compiled->weights);
    for (size_t i = 0; compiled->info.mends && i < source->source_count; i++) {
        if (compiled->info.mends[i]) {
            tap_message mend = {arena};
            tap_put_int(&mend, PLACED_SOURCE, (int64_t)i);
            tap_put_string(&mend, PLACED_REASON, compiled->info.mends[i]);
            tap_put_message(&record, RECORD_MEND, mend);
        }
    }
    tap_put_int(&record, RECORD_CHECKED, (int64_t)compiled->info.checked_count);
    tap_put_int(&record, RECORD_FIXED_POINT, compiled->info.is_fixed_point);
    put_bucketing(&record, &compiled->bucketing);
    return record;
}

tap_status tap_seal_model(tap_message *model, const tap_compilation *info, tap_bytes *file) {
    tap_arena *arena = model->arena;
    tap_put_metadata(model, TAP_KEY_VERSION, tap_arena_format(arena, "%d", TAP_COMPILED_VERSION));
    tap_put_metadata(model, TAP_KEY_SOC, info->soc);
    tap_put_metadata(model, TAP_KEY_SDK, info->sdk_version);
    tap_put_metadata(model, TAP_KEY_SHARES, info->shares_weights ? "1" : "0");
    if (info->dump_filter) {
        tap_put_metadata(model, TAP_KEY_TAPS, info->dump_filter);
    }
    tap_put_metadata(model, TAP_KEY_CHECKSUM,
                     tap_arena_format(arena, "%*s", TAP_CHECKSUM_DIGITS, ""));
    TAP_TRY(tap_message_flatten(model, file));
    uint8_t *digits = (uint8_t *)file->data + file->size - TAP_CHECKSUM_DIGITS;
    memcpy(digits, tap_checksum_text(*file).chars, TAP_CHECKSUM_DIGITS);
    return NULL;
}
