#include "formats/mnn/graph.h"

#include "formats/mnn/data.h"
#include "formats/onnx/import/scope.h"

#define AGAIN "; convert the model again"

static const tap_mnn_op_type other_types[] = {
    {TAP_MNN_CONST_TYPE, "Const", tap_mnn_read_blob, 7},
    {5, "BatchToSpaceND"},
    {14, "Crop"},
    {19, "Dequantize"},
    {20, "DetectionOutput"},
    {24, "Unique"},
    {33, "InnerProduct"},
    {38, "LSTM"},
    {43, "Normalize"},
    {50, "PriorBox"},
    {55, "QuantizedDepthwiseConv2D"},
    {74, "Resize"},
    {75, "RNN"},
    {86, "SpaceToBatchND"},
    {96, "TfQuantizedConv2D"},
    {116, "DetectionPostProcess"},
    {128, "Raster"},
    {147, "EyeLike"},
    {TAP_MNN_PLUGIN_TYPE, "Plugin"},
    {267, "BatchNorm"},
    {299, "Attention"},
    {304, "GroupNorm"},
    {305, "LinearAttention"},
    {306, "RoPE"},
    {512, "Extra"},
    {0},
};

static const tap_mnn_op_type *find_type(int32_t number) {
    static const tap_mnn_op_type *const families[] = {
        other_types,        tap_mnn_elementwise_ops, tap_mnn_shaping_ops, tap_mnn_slicing_ops,
        tap_mnn_conv_ops,   tap_mnn_indexing_ops,    tap_mnn_layer_ops,   tap_mnn_pool_ops,
        tap_mnn_resize_ops, tap_mnn_image_ops,       tap_mnn_int8_ops,    tap_mnn_control_ops,
    };
    for (size_t i = 0; i < TAP_COUNT_OF(families); i++) {
        for (const tap_mnn_op_type *type = families[i]; type->name; type++) {
            if (type->number == number) {
                return type;
            }
        }
    }
    return NULL;
}

tap_status tap_mnn_unless_damaged(const tap_mnn_importer *importer, tap_status status) {
    if (!importer->file.is_damaged) {
        return status;
    }
    tap_status_free(status);
    return tap_fail(TAP_INVALID, "it is an MNN model, but is damaged or cut short; copy or "
                                 "convert it again");
}

tap_status tap_mnn_check_types(tap_mnn_importer *importer, tap_vector ops) {
    enum { MOST_LISTED = 20 };
    tap_mnn_emitter *e = &importer->emitter;
    tap_map lacking = {0};
    const char *list = "";
    for (size_t i = 0; i < ops.count && lacking.count < MOST_LISTED; i++) {
        const tap_table op = tap_vector_table(ops, i);
        const int32_t number = tap_table_int(op, TAP_MNN_OP_TYPE, 0);
        const tap_mnn_op_type *type = find_type(number);
        if (number == TAP_MNN_INPUT_TYPE || (type && type->translate)) {
            continue;
        }
        const char *name = type ? type->name : tap_arena_format(&e->arena, "type %d", (int)number);
        TAP_CHECK_ALLOC(name);
        if (!tap_map_get_name(&lacking, name)) {
            list = tap_arena_format(&e->arena, "%s%s%s (op '%s')", list, *list ? ", " : "", name,
                                    tap_mnn_text(e, tap_table_vector(op, TAP_MNN_OP_NAME, 1)));
            TAP_CHECK_ALLOC(list);
            TAP_TRY(tap_map_put_name(&lacking, &e->arena, name, importer));
        }
    }
    if (lacking.count) {
        return tap_fail(TAP_UNSUPPORTED,
                        "it uses MNN ops that tensortap lacks: %s; use the model that it was "
                        "converted from, or convert that without them",
                        list);
    }
    return NULL;
}

tap_status tap_mnn_find_tensor(const tap_mnn_graph *graph, int32_t index, tap_mnn_tensor **tensor) {
    TAP_REQUIRE(index >= 0 && (size_t)index < graph->tensor_names.count,
                "it names tensor %d, but there are %zu" AGAIN, (int)index,
                graph->tensor_names.count);
    *tensor = &graph->tensors[index];
    return NULL;
}

tap_status tap_mnn_count_work(tap_mnn_importer *importer, size_t amount) {
    enum { MOST_PER_NODE = 8 };
    size_t nodes = 0;
    importer->work += amount;
    return tap_count_nodes(importer->work / MOST_PER_NODE, &nodes);
}

static tap_status count_writers(tap_mnn_importer *importer, const tap_mnn_graph *graph) {
    for (size_t i = 0; i < graph->ops.count; i++) {
        const tap_table op = tap_vector_table(graph->ops, i);
        const tap_vector outputs = tap_table_list(op, TAP_MNN_OP_OUTPUTS);
        TAP_TRY(tap_mnn_count_work(importer, 1 + outputs.count +
                                                 tap_table_list(op, TAP_MNN_OP_INPUTS).count));
        for (size_t k = 0; k < outputs.count; k++) {
            tap_mnn_tensor *tensor = NULL;
            TAP_TRY(tap_mnn_find_tensor(graph, tap_vector_int(outputs, k), &tensor));
            tensor->writers += tap_table_int(op, TAP_MNN_OP_TYPE, 0) != TAP_MNN_INPUT_TYPE;
        }
    }
    return NULL;
}

tap_status tap_mnn_open_graph(tap_mnn_importer *importer, tap_mnn_graph *graph) {
    enum { DESCRIBED_INDEX = 1, ENCODING = 4 };
    tap_mnn_emitter *e = &importer->emitter;
    TAP_TRY(
        tap_mnn_count_work(importer, 1 + graph->tensor_names.count + graph->descriptions.count));
    graph->tensors = TAP_NEW(&e->arena, tap_mnn_tensor, graph->tensor_names.count);
    TAP_CHECK_ALLOC(graph->tensors);
    for (size_t i = 0; i < graph->tensor_names.count; i++) {
        const char *own = tap_mnn_text(e, tap_vector_string(graph->tensor_names, i));
        graph->tensors[i].name =
            tap_mnn_unique(e, &e->names, *own ? own : tap_arena_format(&e->arena, "t%zu", i));
        TAP_CHECK_ALLOC(graph->tensors[i].name);
        TAP_TRY(tap_map_put_name(&graph->by_name, &e->arena, own, &graph->tensors[i]));
    }
    for (size_t i = 0; i < graph->descriptions.count; i++) {
        const tap_table description = tap_vector_table(graph->descriptions, i);
        const size_t index = (size_t)tap_table_int(description, DESCRIBED_INDEX, 0);
        if (index < graph->tensor_names.count) {
            graph->tensors[index].encoding = tap_table_child(description, ENCODING);
        }
    }
    return count_writers(importer, graph);
}

tap_status tap_mnn_start_source(tap_mnn_importer *importer, const char *name, const char *op) {
    tap_onnx_model *model = importer->model;
    tap_arena *arena = &model->files.arena;
    tap_source *source = TAP_NEW(arena, tap_source, 1);
    const tap_source **origin = TAP_NEW(arena, const tap_source *, 1);
    name = tap_mnn_unique(&importer->emitter, &importer->op_names, name);
    TAP_CHECK_ALLOC(source && origin && name);
    TAP_TRY(tap_arena_keep(arena, &name));
    *source = (tap_source){name, op, model->source_count};
    *origin = source;
    importer->emitter.source = origin;
    TAP_APPEND(arena, model->sources, model->source_count, source);
    return NULL;
}

static tap_status find_inputs(tap_mnn_emitter *e, const tap_mnn_graph *graph, tap_mnn_op *op) {
    const tap_vector indices = tap_table_list(op->table, TAP_MNN_OP_INPUTS);
    tap_mnn_value **inputs = TAP_NEW(&e->arena, tap_mnn_value *, indices.count);
    TAP_CHECK_ALLOC(inputs);
    TAP_REQUIRE(indices.count >= op->type->least_inputs,
                "it has %zu inputs but needs at least %zu" AGAIN, indices.count,
                op->type->least_inputs);
    for (size_t i = indices.count; i-- > 0;) {
        tap_mnn_tensor *tensor = NULL;
        TAP_TRY(tap_mnn_find_tensor(graph, tap_vector_int(indices, i), &tensor));
        TAP_REQUIRE(tensor->value, "no earlier op gives its input '%s'" AGAIN, tensor->name);
        tensor->is_read = true;
        inputs[i] = tensor->value;
        op->input_encoding = tensor->encoding;
        op->format = tensor->value->format;
    }
    op->inputs = (tap_mnn_values){inputs, indices.count};
    return NULL;
}

// Of the ops that write one tensor in turn, the last has its name.
static const char *claim_name(tap_mnn_emitter *e, tap_mnn_tensor *tensor) {
    const bool is_taken = tensor->value && tensor->value->value.name == tensor->name;
    return --tensor->writers || is_taken ? tap_mnn_unique(e, &e->names, tensor->name)
                                         : tensor->name;
}

static tap_status translate_op(tap_mnn_emitter *e, const tap_mnn_graph *graph, tap_mnn_op *op) {
    const tap_vector indices = tap_table_list(op->table, TAP_MNN_OP_OUTPUTS);
    const size_t count = op->output_count = indices.count;
    TAP_REQUIRE(count && count <= tap_max_size(op->type->most_outputs, 1),
                "it cannot have %zu outputs" AGAIN, count);
    const char **names = TAP_NEW(&e->arena, const char *, count);
    op->outputs = TAP_NEW(&e->arena, tap_mnn_value *, count);
    TAP_CHECK_ALLOC(names && op->outputs);
    TAP_TRY(find_inputs(e, graph, op));
    op->output_encoding = graph->tensors[tap_vector_int(indices, 0)].encoding;
    TAP_TRY(op->type->translate(e, op));
    for (size_t i = 0; i < count; i++) {
        names[i] = claim_name(e, &graph->tensors[tap_vector_int(indices, i)]);
        TAP_CHECK_ALLOC(names[i]);
    }
    tap_mnn_format *formats = TAP_NEW(&e->arena, tap_mnn_format, count);
    TAP_CHECK_ALLOC(formats);
    for (size_t i = 0; i < count; i++) {
        formats[i] = op->keeps_formats ? op->outputs[i]->format : op->format;
    }
    TAP_TRY(tap_mnn_write(e, op->outputs, names, count, false));
    for (size_t i = 0; i < count; i++) {
        op->outputs[i]->format = formats[i];
        graph->tensors[tap_vector_int(indices, i)].value = op->outputs[i];
    }
    return NULL;
}

tap_status tap_mnn_translate(tap_mnn_importer *importer, tap_mnn_graph *graph) {
    tap_mnn_emitter *e = &importer->emitter;
    TAP_TRY(tap_mnn_check_types(importer, graph->ops));
    for (size_t i = 0; i < graph->ops.count && !importer->file.is_damaged; i++) {
        tap_mnn_op op = {.importer = importer, .table = tap_vector_table(graph->ops, i)};
        op.type = find_type(tap_table_int(op.table, TAP_MNN_OP_TYPE, 0));
        if (!op.type) {
            continue; // an Input
        }
        if (tap_table_byte(op.table, TAP_MNN_OP_TAG, 0) == op.type->tag && op.type->tag) {
            op.params = tap_table_child(op.table, TAP_MNN_OP_PARAMS);
        }
        const char *name = tap_mnn_text(e, tap_table_vector(op.table, TAP_MNN_OP_NAME, 1));
        name = *name ? tap_arena_format(&e->arena, "%s%s", graph->path, name)
                     : tap_arena_format(&e->arena, "%s%s_%zu", graph->path, op.type->name, i);
        TAP_CHECK_ALLOC(name);
        if (op.type->number != TAP_MNN_CONST_TYPE) {
            TAP_TRY(tap_mnn_start_source(importer, name, op.type->name));
        }
        TAP_TRY_IN(translate_op(e, graph, &op), "op '%s' (%s)", name, op.type->name);
    }
    return tap_mnn_unless_damaged(importer, NULL);
}
