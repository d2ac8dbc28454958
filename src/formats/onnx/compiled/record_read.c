// A right checksum shows only that nothing has happened to a file by accident, so every number in
// the record is checked as well.

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "formats/onnx/compiled/record.h"
#include "formats/onnx/fields.h"
#include "formats/onnx/import/proto.h"
#include "formats/protobuf/wire.h"

#define REQUIRE_SOUND(condition, what)                                                             \
    TAP_REQUIRE(condition, "it is damaged: " what "; compile it again")

tap_text tap_checksum_text(tap_bytes file) {
    tap_text text;
    snprintf(text.chars, sizeof text.chars, "%016" PRIx64,
             tap_hash(file.data, file.size - TAP_CHECKSUM_DIGITS));
    return text;
}

// The last entry with this key; without data if there is none.
static tap_bytes find_metadata(tap_bytes file, const char *key) {
    tap_bytes found = {0};
    for (tap_bytes entry; tap_wire_next(&file, MODEL_METADATA, &entry);) {
        found = tap_wire_is(entry, ENTRY_KEY, key) ? entry : found;
    }
    return found;
}

bool tap_has_record(tap_bytes file) {
    return tap_wire_is(file, MODEL_PRODUCER, TAP_COMPILED_PRODUCER) ||
           find_metadata(file, TAP_KEY_VERSION).data;
}

static const char *read_metadata(tap_bytes file, const char *key, tap_arena *arena) {
    return tap_wire_string(find_metadata(file, key), ENTRY_VALUE, arena);
}

static tap_status read_info(tap_bytes file, tap_arena *arena, tap_compilation *info) {
    const char *version = read_metadata(file, TAP_KEY_VERSION, arena);
    const char *filter = read_metadata(file, TAP_KEY_TAPS, arena);
    *info = (tap_compilation){
        .format_version = TAP_COMPILED_VERSION,
        .soc = read_metadata(file, TAP_KEY_SOC, arena),
        .sdk_version = read_metadata(file, TAP_KEY_SDK, arena),
        .checksum = read_metadata(file, TAP_KEY_CHECKSUM, arena),
        .shares_weights = tap_wire_is(find_metadata(file, TAP_KEY_SHARES), ENTRY_VALUE, "1"),
        .dump_filter = find_metadata(file, TAP_KEY_TAPS).data ? filter : NULL,
    };
    TAP_CHECK_ALLOC(version && filter && info->soc && info->sdk_version && info->checksum);
    const long number = strtol(version, NULL, 10);
    if (number > TAP_COMPILED_VERSION) {
        return tap_fail(TAP_UNSUPPORTED,
                        "it is in version %ld of the compiled format, and this tensortap reads up "
                        "to %d; use a newer tensortap, or compile it again with this one",
                        number, TAP_COMPILED_VERSION);
    }
    TAP_REQUIRE(number == TAP_COMPILED_VERSION && file.size > TAP_CHECKSUM_DIGITS &&
                    strcmp(info->checksum, tap_checksum_text(file).chars) == 0,
                "its checksum is wrong, so it was damaged or changed after it was compiled; copy "
                "or compile it again");
    return NULL;
}

static tap_status read_sources(tap_onnx_model *model, tap_compiled_record *record) {
    tap_arena *arena = &model->files.arena;
    tap_bytes rest = record->message;
    for (tap_bytes node; tap_wire_next(&rest, RECORD_SOURCE, &node);) {
        tap_source *source = TAP_NEW(arena, tap_source, 1);
        TAP_CHECK_ALLOC(source);
        *source = (tap_source){tap_wire_string(node, SOURCE_NAME, arena),
                               tap_wire_string(node, SOURCE_OP, arena), model->source_count};
        TAP_CHECK_ALLOC(source->name && source->op);
        TAP_APPEND(arena, model->sources, model->source_count, source);
        TAP_TRY(tap_map_put_name(&record->sources, arena, source->name, source));
    }
    return NULL;
}

static tap_status read_origin(tap_onnx_model *model, tap_bytes message, uint32_t number,
                              tap_origin *origin) {
    void *list = NULL;
    TAP_TRY(tap_wire_numbers(message, number, 0, &model->files.arena, &list, &origin->count));
    const uint64_t *indices = list;
    const tap_source **sources = TAP_NEW(&model->files.arena, const tap_source *, origin->count);
    TAP_CHECK_ALLOC(sources);
    for (size_t i = 0; i < origin->count; i++) {
        REQUIRE_SOUND(indices[i] < model->source_count, "a tensor comes from an unknown node");
        sources[i] = model->sources[indices[i]];
    }
    origin->sources = sources;
    return NULL;
}

static tap_status read_form(tap_bytes port, tap_arena *arena, tap_tensor *form) {
    tap_storage *storage = &form->storage;
    TAP_TRY(tap_dtype_from_onnx(tap_wire_int(port, PORT_TYPE), &form->dtype));
    TAP_TRY(tap_dtype_from_onnx(tap_wire_int(port, PORT_STORED_TYPE), &storage->dtype));
    TAP_TRY(tap_read_dims(port, PORT_DIMS, arena, &form->shape));
    const int64_t layout = tap_wire_int(port, PORT_LAYOUT);
    REQUIRE_SOUND(layout == TAP_LAYOUT_ONNX ||
                      (layout == TAP_LAYOUT_CHANNELS_LAST && form->shape.rank >= 2),
                  "a tensor has an unknown layout");
    storage->layout = (tap_layout)layout;
    storage->scale = tap_wire_float(port, PORT_SCALE);
    const int64_t zero_point = tap_wire_int(port, PORT_ZERO_POINT);
    REQUIRE_SOUND(isfinite(storage->scale) && zero_point >= -INT32_MAX && zero_point <= INT32_MAX,
                  "a tensor has an impossible encoding");
    storage->zero_point = (int32_t)zero_point;
    return NULL;
}

static tap_status read_tensors(tap_onnx_model *model, tap_bytes message, uint32_t number,
                               tap_prebuilt_tensors *tensors) {
    tap_arena *arena = &model->files.arena;
    size_t slot = 0;
    for (tap_bytes port; tap_wire_next(&message, number, &port);) {
        tap_origin origin = {0};
        TAP_TRY(read_origin(model, port, PORT_SOURCES, &origin));
        tap_prebuilt_tensor t = {
            .name = tap_wire_string(port, PORT_NAME, arena),
            .wire = tap_wire_string(port, PORT_WIRE, arena),
            .slot = slot,
            .is_tap = number == PREBUILT_OUTPUT && tap_wire_int(port, PORT_IS_TAP),
            .is_guard = tap_wire_int(port, PORT_IS_GUARD),
            .is_helper = tap_wire_int(port, PORT_IS_HELPER),
            .is_copy = tap_wire_int(port, PORT_IS_COPY),
            .layer = {tap_wire_string(port, PORT_LAYER, arena),
                      tap_wire_string(port, PORT_OP, arena), "qnn", origin.sources, origin.count},
            .safe = {tap_wire_float(port, PORT_LOWEST), tap_wire_float(port, PORT_HIGHEST)},
            .is_only_moved = tap_wire_int(port, PORT_TAKES_NAN),
        };
        t.layer.lowering = tap_wire_string(port, PORT_LOWERING, arena);
        TAP_CHECK_ALLOC(t.name && t.wire && t.layer.name && t.layer.op && t.layer.lowering);
        TAP_TRY_IN(read_form(port, arena, &t.form), "tensor '%s'", t.name);
        slot += !t.is_tap;
        TAP_APPEND(arena, tensors->at, tensors->count, t);
    }
    return NULL;
}

static tap_status read_shapes(tap_bytes layer, uint32_t number, tap_arena *arena, tap_shape *shapes,
                              size_t count) {
    for (size_t i = 0; i < count; i++) {
        tap_bytes dims;
        shapes[i].rank = -1;
        TAP_TRY(tap_wire_next(&layer, number, &dims)
                    ? tap_read_dims(dims, SHAPE_DIMS, arena, &shapes[i])
                    : NULL);
    }
    return NULL;
}

static tap_status read_layer(tap_onnx_model *model, tap_bytes layer, tap_built_layer *built) {
    tap_arena *arena = &model->files.arena;
    tap_timing *timing = &built->timing;
    tap_origin origin = {0};
    TAP_TRY(read_origin(model, layer, LAYER_SOURCES, &origin));
    *timing =
        (tap_timing){{tap_wire_string(layer, LAYER_NAME, arena),
                      tap_wire_string(layer, LAYER_OP, arena), "qnn", origin.sources, origin.count},
                     tap_wire_string(layer, LAYER_KERNEL, arena),
                     .flops = (double)tap_wire_int(layer, LAYER_FLOPS)};
    TAP_CHECK_ALLOC(timing->layer.name && timing->layer.op && timing->kernel);
    TAP_TRY(read_shapes(layer, LAYER_INPUT, arena, timing->inputs, TAP_COUNT_OF(timing->inputs)));
    TAP_TRY(read_shapes(layer, LAYER_OUTPUT, arena, &timing->output, 1));
    built->reader = (size_t)tap_wire_int(layer, LAYER_READER);
    for (tap_bytes name; tap_wire_next(&layer, LAYER_QNN_OP, &name);) {
        const char *op = tap_arena_string(arena, (const char *)name.data, name.size);
        TAP_CHECK_ALLOC(op);
        TAP_APPEND(arena, built->ops, built->op_count, op);
    }
    return NULL;
}

static tap_status read_layers(tap_onnx_model *model, tap_bytes graph, tap_built_layers *layers) {
    layers->count = tap_wire_count(graph, PREBUILT_LAYER);
    layers->at = TAP_NEW(&model->files.arena, tap_built_layer, layers->count);
    TAP_CHECK_ALLOC(layers->at);
    tap_bytes layer;
    for (size_t i = 0; tap_wire_next(&graph, PREBUILT_LAYER, &layer); i++) {
        TAP_TRY(read_layer(model, layer, &layers->at[i]));
        const size_t reader = layers->at[i].reader;
        REQUIRE_SOUND(!reader || (reader > i && reader < layers->count),
                      "its layers are out of order");
    }
    return NULL;
}

static tap_status read_placements(tap_onnx_model *model, tap_bytes message, tap_variant *variant) {
    tap_arena *arena = &model->files.arena;
    variant->placements = TAP_NEW(arena, tap_placement, model->source_count);
    variant->is_exact = TAP_NEW(arena, bool, model->source_count);
    TAP_CHECK_ALLOC(variant->placements && variant->is_exact);
    for (tap_bytes placed; tap_wire_next(&message, VARIANT_PLACEMENT, &placed);) {
        const uint64_t index = (uint64_t)tap_wire_int(placed, PLACED_SOURCE);
        REQUIRE_SOUND(index < model->source_count, "it places an unknown node");
        const tap_placement placement = {tap_wire_string(placed, PLACED_BACKEND, arena),
                                         tap_wire_string(placed, PLACED_REASON, arena),
                                         tap_wire_int(placed, PLACED_FALLBACK)};
        TAP_CHECK_ALLOC(placement.backend && placement.reason);
        variant->placements[index] = placement;
        variant->is_exact[index] = tap_wire_int(placed, PLACED_EXACT);
    }
    return NULL;
}

static tap_status read_variant(tap_onnx_model *model, tap_bytes message, tap_variant *variant) {
    tap_arena *arena = &model->files.arena;
    TAP_TRY(read_placements(model, message, variant));
    TAP_TRY(read_tensors(model, message, VARIANT_KNOWN, &variant->known));
    for (tap_bytes graph; tap_wire_next(&message, VARIANT_GRAPH, &graph);) {
        tap_prebuilt prebuilt = {tap_wire_string(graph, PREBUILT_NAME, arena)};
        TAP_CHECK_ALLOC(prebuilt.name);
        TAP_TRY(read_origin(model, graph, PREBUILT_SOURCES, &prebuilt.origin));
        TAP_TRY(read_tensors(model, graph, PREBUILT_INPUT, &prebuilt.inputs));
        TAP_TRY(read_tensors(model, graph, PREBUILT_OUTPUT, &prebuilt.outputs));
        TAP_TRY(read_layers(model, graph, &prebuilt.layers));
        prebuilt.uses_fp16 = tap_wire_int(graph, PREBUILT_USES_FP16);
        TAP_APPEND(arena, variant->graphs, variant->graph_count, prebuilt);
    }
    return NULL;
}

static tap_status read_checks(tap_onnx_model *model, tap_bytes record, tap_compiled *compiled) {
    compiled->info.checked_count = (size_t)tap_wire_int(record, RECORD_CHECKED);
    compiled->info.is_fixed_point = tap_wire_int(record, RECORD_FIXED_POINT);
    compiled->info.mends = TAP_NEW(&model->files.arena, const char *, model->source_count);
    TAP_CHECK_ALLOC(compiled->info.mends);
    for (tap_bytes mend; tap_wire_next(&record, RECORD_MEND, &mend);) {
        const uint64_t index = (uint64_t)tap_wire_int(mend, PLACED_SOURCE);
        REQUIRE_SOUND(index < model->source_count, "it moves an unknown node");
        compiled->info.mends[index] = tap_wire_string(mend, PLACED_REASON, &model->files.arena);
        TAP_CHECK_ALLOC(compiled->info.mends[index]);
    }
    return NULL;
}

static tap_status read_bucketing(tap_bytes record, tap_arena *arena, tap_bucketing *b) {
    tap_bytes rest = record;
    for (tap_bytes list; tap_wire_next(&rest, RECORD_BUCKET, &list);) {
        tap_bucket bucket = {tap_wire_string(list, BUCKET_DIMENSION, arena)};
        void *sizes = NULL;
        TAP_CHECK_ALLOC(bucket.dimension);
        TAP_TRY(tap_wire_numbers(list, BUCKET_SIZES, 0, arena, &sizes, &bucket.sizes.count));
        bucket.sizes.at = sizes;
        REQUIRE_SOUND(bucket.sizes.count && b->count < TAP_MAX_BUCKETS,
                      "its buckets are impossible");
        TAP_APPEND(arena, b->buckets, b->count, bucket);
    }
    for (tap_bytes padded; tap_wire_next(&record, RECORD_PADDED_PORT, &padded);) {
        tap_padded_port port;
        const tap_bytes buckets = tap_wire_bytes(padded, PADDED_BUCKETS);
        const tap_bytes filler = tap_wire_bytes(padded, PADDED_FILLER);
        REQUIRE_SOUND(buckets.size == sizeof port.buckets && filler.size == sizeof port.filler,
                      "its padding is impossible");
        memcpy(&port.filler, filler.data, filler.size);
        for (size_t axis = 0; axis < buckets.size; axis++) {
            port.buckets[axis] = buckets.data[axis];
            REQUIRE_SOUND(port.buckets[axis] <= b->count, "an axis follows an unknown bucket");
        }
        TAP_APPEND(arena, b->ports, b->port_count, port);
    }
    return NULL;
}

static tap_bytes find_record(tap_bytes graph) {
    for (tap_bytes node; tap_wire_next(&graph, GRAPH_NODE, &node);) {
        const tap_bytes attribute = tap_find_attribute(node, TAP_RECORD_ATTRIBUTE);
        if (attribute.data) {
            return tap_wire_bytes(attribute, ATTRIBUTE_STRING);
        }
    }
    return (tap_bytes){0};
}

tap_status tap_read_record(tap_bytes file, tap_onnx_model *model, tap_compiled_record *record) {
    tap_arena *arena = &model->files.arena;
    tap_compiled *compiled = model->compiled = TAP_NEW(arena, tap_compiled, 1);
    TAP_CHECK_ALLOC(compiled);
    TAP_TRY(read_info(file, arena, &compiled->info));
    const tap_bytes main_graph = tap_wire_bytes(file, MODEL_GRAPH);
    tap_bytes rest = record->message = find_record(main_graph);
    const size_t count = compiled->info.shape_count = tap_wire_count(rest, RECORD_VARIANT);
    REQUIRE_SOUND(count, "it has no record of its shapes");
    TAP_TRY(read_sources(model, record));
    TAP_TRY(read_checks(model, rest, compiled));
    TAP_TRY(read_bucketing(rest, arena, &compiled->bucketing));
    compiled->info.buckets = compiled->bucketing.buckets;
    compiled->info.bucket_count = compiled->bucketing.count;
    compiled->no_fusion = tap_wire_int(rest, RECORD_NO_FUSION);
    if (tap_wire_int(rest, RECORD_WEIGHTS)) {
        TAP_TRY(tap_dtype_from_onnx(tap_wire_int(rest, RECORD_WEIGHTS), &compiled->weights));
    }
    compiled->variants = TAP_NEW(arena, tap_variant, count);
    record->graphs = TAP_NEW(arena, tap_bytes, count);
    TAP_CHECK_ALLOC(compiled->variants && record->graphs);
    tap_bytes variant;
    for (size_t i = 0; tap_wire_next(&rest, RECORD_VARIANT, &variant); i++) {
        record->graphs[i] = i ? tap_wire_bytes(variant, VARIANT_ONNX) : main_graph;
        TAP_TRY(read_variant(model, variant, &compiled->variants[i]));
    }
    return NULL;
}
