#include "formats/mnn/load.h"

#include <string.h>

#include "formats/mnn/data.h"
#include "formats/mnn/graph.h"
#include "formats/mnn/plugin.h"

enum {
    NET_DESCRIPTIONS = 1,
    NET_OPS = 3,
    NET_OUTPUTS,
    NET_TENSORS = 7,
    NET_USAGE = 9,
    NET_SUBGRAPHS
};

// The root table is written last, and so lies at the start. No protobuf starts with such an offset.
bool tap_is_mnn(tap_bytes file) {
    tap_flatbuffer buffer = {file};
    const tap_table net = tap_root_table(&buffer);
    return net.file && net.at <= UINT16_MAX && net.slot_count > NET_OPS;
}

static tap_status add_input(tap_mnn_emitter *e, const tap_mnn_graph *graph, tap_table op) {
    enum { DIMS, TYPE, FORMAT };
    const tap_table params = tap_table_child(op, TAP_MNN_OP_PARAMS);
    const tap_vector outputs = tap_table_list(op, TAP_MNN_OP_OUTPUTS);
    tap_mnn_tensor *tensor = NULL;
    TAP_TRY(tap_mnn_find_tensor(graph, outputs.count ? tap_vector_int(outputs, 0) : -1, &tensor));
    tap_port port = {tensor->name};
    TAP_TRY_IN(tap_mnn_read_dtype(tap_table_int(params, TYPE, 1), &port.dtype), "input '%s'",
               port.name);
    TAP_TRY_IN(tap_mnn_read_shape(params, DIMS, &port.shape), "input '%s'", port.name);
    for (int axis = 0; axis < port.shape.rank; axis++) {
        port.shape.dims[axis] = port.shape.dims[axis] > 0 ? port.shape.dims[axis] : -1;
    }
    // An input of unknown rank is stored as a scalar is.
    const tap_shape shape = tap_mnn_open_shape(port.shape.rank ? port.shape.rank : -1);
    tensor->value = tap_mnn_variable(e, port.dtype, &shape);
    tensor->value->value.name = port.name;
    tensor->value->format = tap_mnn_read_format(params, FORMAT, TAP_MNN_NC4HW4);
    tensor->value->is_written = true;
    return tap_builder_add_input(e->main, &port);
}

static tap_status add_output(tap_mnn_emitter *e, tap_mnn_value *y) {
    const tap_port port = {y->value.name, tap_mnn_dtype(y), y->value.tensor.shape};
    if (!y->is_written) {
        y->is_written = true;
        TAP_TRY(tap_builder_add_constant(e->main, port.name, &y->value.tensor));
    }
    return tap_builder_add_output(e->main, &port);
}

// Without a list of them, the outputs are what is computed and never read.
static tap_status add_outputs(tap_mnn_emitter *e, const tap_mnn_graph *graph, tap_vector names) {
    for (size_t i = 0; i < names.count; i++) {
        const char *name = tap_mnn_text(e, tap_vector_string(names, i));
        const tap_mnn_tensor *tensor = tap_map_get_name(&graph->by_name, name);
        TAP_REQUIRE(tensor && tensor->value, "no op gives its output '%s'; convert the model again",
                    name);
        TAP_TRY(add_output(e, tensor->value));
    }
    for (size_t i = 0; !names.count && i < graph->tensor_names.count; i++) {
        const tap_mnn_tensor *tensor = &graph->tensors[i];
        TAP_TRY(tensor->value && !tensor->is_read ? add_output(e, tensor->value) : NULL);
    }
    return NULL;
}

static tap_status number_tensors(tap_onnx_model *model, const tap_mnn_graph *graph) {
    tap_arena *arena = &model->files.arena;
    model->numbered_count = graph->tensor_names.count;
    model->numbered = TAP_NEW(arena, tap_numbered_tensor, model->numbered_count);
    TAP_CHECK_ALLOC(model->numbered);
    for (size_t i = 0; i < model->numbered_count; i++) {
        const tap_mnn_value *x = graph->tensors[i].value;
        if (x) {
            model->numbered[i] = (tap_numbered_tensor){x->value.name, x->format == TAP_MNN_NC4HW4};
            TAP_TRY(tap_arena_keep(arena, &model->numbered[i].name));
        }
    }
    return NULL;
}

static tap_status list_subgraphs(tap_mnn_importer *importer, tap_vector subgraphs) {
    tap_mnn_emitter *e = &importer->emitter;
    for (size_t i = 0; i < subgraphs.count; i++) {
        const tap_table table = tap_vector_table(subgraphs, i);
        tap_table *kept = tap_arena_copy(&e->arena, &table, sizeof table);
        TAP_CHECK_ALLOC(kept);
        TAP_TRY(tap_map_put_name(&importer->subgraphs, &e->arena,
                                 tap_mnn_text(e, tap_table_vector(table, 0, 1)), kept));
    }
    return NULL;
}

static tap_status read_net(tap_mnn_importer *importer) {
    enum { STATIC_USAGE = 2 };
    tap_mnn_emitter *e = &importer->emitter;
    const tap_table net = tap_root_table(&importer->file);
    if (tap_table_byte(net, NET_USAGE, 0) == STATIC_USAGE) {
        return tap_fail(TAP_UNSUPPORTED, "it is a static MNN model, whose layers have been lowered "
                                         "to Raster copies; convert it without --saveStaticModel");
    }
    tap_mnn_graph graph = {tap_table_list(net, NET_OPS), tap_table_list(net, NET_TENSORS),
                           tap_table_list(net, NET_DESCRIPTIONS), ""};
    TAP_REQUIRE(graph.ops.count, "it is an MNN model with no ops; convert it again");
    TAP_TRY(tap_mnn_open_graph(importer, &graph));
    if (tap_mnn_is_precompiled(importer, &graph)) {
        return tap_mnn_read_precompiled(importer, &graph);
    }
    TAP_TRY(list_subgraphs(importer, tap_table_list(net, NET_SUBGRAPHS)));
    for (size_t i = 0; i < graph.ops.count; i++) {
        const tap_table op = tap_vector_table(graph.ops, i);
        if (tap_table_int(op, TAP_MNN_OP_TYPE, 0) == TAP_MNN_INPUT_TYPE) {
            TAP_TRY(add_input(e, &graph, op));
        }
    }
    TAP_TRY(tap_mnn_translate(importer, &graph));
    TAP_TRY(add_outputs(e, &graph, tap_table_list(net, NET_OUTPUTS)));
    TAP_TRY(tap_mnn_write(e, NULL, NULL, 0, false));
    TAP_TRY(number_tensors(importer->model, &graph));
    importer->model->resizes_inputs = true;
    return tap_onnx_build_translated(e->main, &e->translation, importer->model);
}

tap_status tap_mnn_read(tap_onnx_model *model) {
    tap_mnn_importer importer = {model, {&model->files.arena}, {model->files.contents.file}};
    tap_mnn_emitter *e = &importer.emitter;
    TAP_TRY(tap_builder_create(TAP_MNN_OPSET, &e->main));
    e->builder = e->main;
    tap_status status = tap_mnn_unless_damaged(&importer, read_net(&importer));
    tap_status_free(e->status);
    tap_builder_free(e->main);
    tap_arena_release(&e->arena);
    tap_arena_release(&e->scratch);
    return status;
}
