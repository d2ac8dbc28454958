#include "debug/reproducer/subgraph.h"

#include <string.h>

#include "formats/onnx/export/exporter.h"
#include "ops/quantized/linear.h"
#include "session/model.h"

typedef struct walk {
    const tap_captured_run *captured;
    tap_arena *arena;
    tap_subgraph *subgraph;
    tap_map opened;    // these three are by name
    tap_map stand_ins; // records for tensors that the target holds only after quantising them
    tap_map seen;
    tap_value_list waiting;
} walk;

static tap_status reach(walk *w, const tap_value *value) {
    if (value && !tap_is_constant(value) && !tap_map_get_name(&w->seen, value->name)) {
        TAP_TRY(tap_map_put_name(&w->seen, w->arena, value->name, w));
        TAP_APPEND(w->arena, w->waiting.at, w->waiting.count, value);
    }
    return NULL;
}

static bool is_fixed(const walk *w, const tap_value *value) {
    return tap_map_get_name(&w->captured->context->graph_index.fixed, value->name) != NULL;
}

static tap_status take_producer(walk *w, const tap_value *value) {
    w->subgraph->reads_shapes |= (value->producer->op->flags & TAP_OP_READS_SHAPE) != 0;
    if (is_fixed(w, value) && !tap_is_qdq(value->producer)) {
        TAP_APPEND(w->arena, w->subgraph->fixed.at, w->subgraph->fixed.count, value);
    }
    for (size_t i = 0; i < value->producer->input_count; i++) {
        TAP_TRY(reach(w, value->producer->inputs[i]));
    }
    return NULL;
}

static const tap_record *record_of(const walk *w, const tap_value *value) {
    const tap_record *record = tap_trace_find(w->captured->trace, value->name);
    record = record ? record : tap_trace_find(&w->captured->computed, value->name);
    return record ? record : tap_map_get_name(&w->stand_ins, value->name);
}

static tap_status feed_of(const walk *w, const tap_value *value, const tap_record *record,
                          tap_feed *feed) {
    tap_tensor *values = TAP_NEW(w->arena, tap_tensor, 1);
    TAP_CHECK_ALLOC(values);
    *feed = (tap_feed){value->name, values};
    return tap_record_values(record, w->arena, values);
}

static tap_status take_model_input(walk *w, const tap_value *value) {
    const tap_sample *sample = w->captured->sample;
    const tap_model *model = w->captured->context->model;
    size_t index = 0;
    TAP_TRY(tap_model_find_input(model, value->name, &index));
    const tap_tensor *given = tap_model_input(model, index)->default_value;
    for (size_t i = 0; i < sample->feed_count; i++) {
        given = strcmp(sample->feeds[i].name, value->name) == 0 ? sample->feeds[i].tensor : given;
    }
    TAP_REQUIRE(given, "input '%s' has no value", value->name);
    tap_tensor *copy = TAP_NEW(w->arena, tap_tensor, 1);
    TAP_CHECK_ALLOC(copy);
    TAP_TRY(tap_tensor_clone(given, w->arena, copy));
    const tap_feed feed = {value->name, copy};
    TAP_APPEND(w->arena, w->subgraph->inputs, w->subgraph->input_count, feed);
    return NULL;
}

// Sets `can` if there are values to feed in ahead of the conversions that give `value`.
static tap_status can_start_before_conversions(walk *w, const tap_value *value, bool *can) {
    const tap_value *source = value;
    bool is_real = false;
    for (; tap_is_qdq(source->producer); source = source->producer->inputs[0]) {
        is_real = tap_is_quantize(source->producer);
    }
    *can = source != value && (!source->producer || record_of(w, source));
    if (*can || !is_real || !tap_is_dequantize(value->producer)) {
        return NULL;
    }
    // Quantising the dequantised values gives the same codes again.
    *can = true;
    return tap_map_put_name(&w->stand_ins, w->arena, source->name, (void *)record_of(w, value));
}

static tap_status take(walk *w, const tap_value *value) {
    tap_subgraph *subgraph = w->subgraph;
    if (!value->producer) {
        return take_model_input(w, value);
    }
    const tap_record *record = record_of(w, value);
    bool goes_on = !record || tap_map_get_name(&w->opened, value->name);
    TAP_TRY(goes_on ? NULL : can_start_before_conversions(w, value, &goes_on));
    if (goes_on) {
        return take_producer(w, value);
    }
    tap_feed feed;
    TAP_TRY(feed_of(w, value, record, &feed));
    if (is_fixed(w, value)) {
        TAP_APPEND(w->arena, subgraph->constants, subgraph->constant_count, feed);
        return NULL;
    }
    TAP_APPEND(w->arena, subgraph->inputs, subgraph->input_count, feed);
    TAP_APPEND(w->arena, subgraph->edges.at, subgraph->edges.count, value);
    return NULL;
}

tap_status tap_extract_subgraph(const tap_captured_run *captured, tap_value_list results,
                                tap_value_list opened, tap_arena *arena, tap_subgraph *subgraph) {
    walk w = {captured, arena, subgraph};
    *subgraph = (tap_subgraph){.results = results};
    for (size_t i = 0; i < opened.count; i++) {
        TAP_TRY(tap_map_put_name(&w.opened, arena, opened.at[i]->name, &w));
    }
    for (size_t i = 0; i < results.count; i++) {
        TAP_TRY(tap_map_put_name(&w.opened, arena, results.at[i]->name, &w));
        TAP_TRY(reach(&w, results.at[i]));
    }
    for (size_t i = 0; i < w.waiting.count; i++) {
        TAP_TRY(take(&w, w.waiting.at[i]));
    }
    return NULL;
}

const tap_value *tap_after_quantization(const tap_model *model, const tap_value *value) {
    TAP_EACH_NODE (node, model->source.graph) {
        if (tap_is_qdq(node) && node->inputs[0] == value) {
            value = node->outputs[0];
            if (tap_is_dequantize(node)) {
                break;
            }
        }
    }
    return value;
}

static tap_port port_like(const char *name, const tap_tensor *tensor) {
    return tensor ? (tap_port){name, tensor->dtype, tensor->shape}
                  : (tap_port){name, .shape.rank = -1};
}

tap_status tap_write_subgraph(const tap_model *model, const tap_subgraph *subgraph,
                              const tap_trace *outputs, tap_arena *arena, tap_bytes *file) {
    tap_port *input_ports = TAP_NEW(arena, tap_port, subgraph->input_count);
    tap_port *output_ports = TAP_NEW(arena, tap_port, subgraph->results.count);
    TAP_CHECK_ALLOC(input_ports && output_ports);
    for (size_t i = 0; i < subgraph->input_count; i++) {
        input_ports[i] = port_like(subgraph->inputs[i].name, subgraph->inputs[i].tensor);
    }
    for (size_t i = 0; i < subgraph->results.count; i++) {
        const tap_tensor *like = outputs ? &outputs->records[i]->tensor : NULL;
        output_ports[i] = port_like(subgraph->results.at[i]->name, like);
    }
    const tap_selection selection = {input_ports,         subgraph->input_count,
                                     output_ports,        subgraph->results.count,
                                     subgraph->constants, subgraph->constant_count};
    return tap_export_file(&model->source, model->source.graph, &selection, arena, file);
}
