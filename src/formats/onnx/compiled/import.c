// The parts of importing that only a model with EPContext nodes needs.

#include <string.h>

#include "formats/onnx/fields.h"
#include "formats/onnx/import/importer.h"
#include "formats/protobuf/wire.h"
#include "os/memory.h"
#include "os/string.h"

static int64_t int_attribute(tap_bytes node, const char *name, int64_t absent) {
    const tap_bytes attribute = tap_find_attribute(node, name);
    return attribute.data ? tap_wire_int(attribute, ATTRIBUTE_INT) : absent;
}

static tap_status read_binary(tap_onnx_model *model, tap_bytes node, tap_bytes *binary) {
    tap_arena *arena = &model->files.arena;
    const char *source =
        tap_wire_string(tap_find_attribute(node, "source"), ATTRIBUTE_STRING, arena);
    TAP_CHECK_ALLOC(source);
    if (!tap_equal_ignoring_case(source, "QNN") &&
        !tap_equal_ignoring_case(source, "QNNExecutionProvider")) {
        return tap_fail(TAP_UNSUPPORTED,
                        "it was compiled for '%s', not for QNN; use the model that it came from",
                        source);
    }
    if (!int_attribute(node, "main_context", 1)) {
        return NULL;
    }
    const tap_bytes context = tap_find_attribute(node, "ep_cache_context");
    *binary = tap_wire_bytes(context, ATTRIBUTE_STRING);
    if (!int_attribute(node, "embed_mode", 1)) {
        const char *location = tap_wire_string(context, ATTRIBUTE_STRING, arena);
        TAP_CHECK_ALLOC(location);
        TAP_TRY(tap_onnx_files_beside(&model->files, location, binary));
        TAP_REQUIRE(
            !tap_find_attribute(node, TAP_CHECKSUM_ATTRIBUTE).data ||
                (uint64_t)int_attribute(node, TAP_CHECKSUM_ATTRIBUTE, 0) ==
                    tap_hash(binary->data, binary->size),
            "the checksum of '%s' is wrong, so it was damaged or is from another compilation; "
            "copy or compile it again",
            location);
        tap_release_file_pages(binary->data, binary->size);
    }
    TAP_REQUIRE(binary->size, "its context binary is empty; compile the model again");
    static const char zip[] = "PK\3\4";
    if (binary->size >= sizeof zip && memcmp(binary->data, zip, sizeof zip - 1) == 0) {
        return tap_fail(TAP_UNSUPPORTED, "it holds a DLC, as a file for several SoCs does, and not "
                                         "a context binary; compile the model for one SoC");
    }
    TAP_APPEND(arena, model->compiled->binaries, model->compiled->binary_count, *binary);
    return NULL;
}

// The type and shape that a graph gives for a tensor, as far as it does.
static tap_status find_declaration(tap_importer *importer, const char *name, tap_tensor *form) {
    tap_port port = {.shape.rank = -1};
    tap_bytes rest = importer->graph;
    for (tap_wire_field field; tap_wire_take(&rest, &field);) {
        if ((field.number == GRAPH_OUTPUT || field.number == GRAPH_VALUE_INFO) &&
            tap_wire_is(field.payload, VALUE_NAME, name)) {
            TAP_TRY(tap_read_port_proto(&importer->model->files, field.payload, &port));
        }
    }
    *form = tap_tensor_plain(port.dtype, &port.shape);
    return NULL;
}

// ONNX Runtime lists the tensors that the binary names otherwise, as "ours=theirs;".
static tap_status read_renamings(tap_bytes node, tap_arena *arena, tap_map *wires) {
    char *rest = (char *)tap_wire_string(tap_find_attribute(node, "io_name_overrides"),
                                         ATTRIBUTE_STRING, arena);
    TAP_CHECK_ALLOC(rest);
    for (char *wire; (wire = tap_take_token(&rest, ";"));) {
        const char *name = tap_take_token(&wire, "=");
        TAP_TRY(wire ? tap_map_put_name(wires, arena, name, wire) : NULL);
    }
    return NULL;
}

static tap_status declare_tensors(tap_importer *importer, tap_strings names, const tap_map *wires,
                                  bool is_output, tap_prebuilt_tensors *tensors) {
    for (size_t i = 0; i < names.count; i++) {
        tap_prebuilt_tensor tensor = {names.at[i], tap_map_get_name(wires, names.at[i]),
                                      .form.shape.rank = -1, .slot = i};
        if (is_output) {
            TAP_TRY(find_declaration(importer, tensor.name, &tensor.form));
        }
        TAP_APPEND(&importer->model->files.arena, tensors->at, tensors->count, tensor);
    }
    return NULL;
}

static tap_status declare_foreign(tap_importer *importer, tap_bytes node,
                                  const tap_node_proto *proto, tap_prebuilt *prebuilt) {
    tap_onnx_model *model = importer->model;
    if (!model->compiled) {
        model->compiled = TAP_NEW(&model->files.arena, tap_compiled, 1);
        TAP_CHECK_ALLOC(model->compiled);
    }
    tap_map wires = {0};
    TAP_TRY(read_renamings(node, &model->files.arena, &wires));
    prebuilt->name = proto->name;
    TAP_TRY(declare_tensors(importer, (tap_strings){proto->inputs, proto->input_count}, &wires,
                            false, &prebuilt->inputs));
    return declare_tensors(importer, (tap_strings){proto->outputs, proto->output_count}, &wires,
                           true, &prebuilt->outputs);
}

// A copy's name is taken, so it gets none here; tap_take_prebuilt_copy finds it.
static tap_status list_names(tap_arena *arena, tap_prebuilt_tensors tensors, const char ***names,
                             size_t *count) {
    for (size_t i = 0; i < tensors.count; i++) {
        if (!tensors.at[i].is_tap) {
            TAP_APPEND(arena, *names, *count, tensors.at[i].is_copy ? "" : tensors.at[i].name);
        }
    }
    return NULL;
}

// The node reads and writes the user's own tensors, without the conversions around it.
static tap_status declare_recorded(tap_importer *importer, tap_node_proto *proto,
                                   tap_prebuilt *prebuilt) {
    tap_arena *arena = &importer->model->files.arena;
    const tap_variant *variant = importer->variant;
    size_t index = 0;
    while (index < variant->graph_count && strcmp(variant->graphs[index].name, proto->name) != 0) {
        index++;
    }
    TAP_REQUIRE(index < variant->graph_count, "the file has no record of it; compile it again");
    *prebuilt = variant->graphs[index];
    proto->inputs = proto->outputs = NULL;
    proto->input_count = proto->output_count = 0;
    TAP_TRY(list_names(arena, prebuilt->inputs, &proto->inputs, &proto->input_count));
    // With fusion off, taps see all the shape arithmetic, so something must keep it in the graph.
    if (importer->model->compiled->no_fusion && index == 0) {
        TAP_TRY(list_names(arena, variant->known, &proto->inputs, &proto->input_count));
    }
    return list_names(arena, prebuilt->outputs, &proto->outputs, &proto->output_count);
}

tap_status tap_import_context(tap_importer *importer, const tap_scope *scope, tap_bytes message,
                              tap_node_proto *proto, tap_node *node) {
    if (!scope->is_main) {
        return tap_fail(TAP_UNSUPPORTED, "it is inside a body; move it to the main graph");
    }
    tap_prebuilt *prebuilt = TAP_NEW(scope->graph->arena, tap_prebuilt, 1);
    TAP_CHECK_ALLOC(prebuilt);
    TAP_TRY(importer->variant ? declare_recorded(importer, proto, prebuilt)
                              : declare_foreign(importer, message, proto, prebuilt));
    node->op = &tap_op_ep_context;
    node->params = prebuilt;
    node->origin = prebuilt->origin;
    return read_binary(importer->model, message, &prebuilt->binary);
}

tap_value *tap_take_prebuilt_copy(const tap_graph *graph, const char *name) {
    TAP_EACH_NODE (node, graph) {
        const tap_prebuilt *prebuilt = node->op == &tap_op_ep_context ? node->params : NULL;
        for (size_t i = 0; prebuilt && i < prebuilt->outputs.count; i++) {
            const tap_prebuilt_tensor *t = &prebuilt->outputs.at[i];
            tap_value *value = t->is_copy && !t->is_tap ? node->outputs[t->slot] : NULL;
            if (value && !value->is_output && strcmp(t->name, name) == 0) {
                value->name = t->name;
                value->is_helper = false;
                return value;
            }
        }
    }
    return NULL;
}

tap_status tap_import_known(const tap_importer *importer, tap_scope *scope) {
    const tap_prebuilt_tensors *known = &importer->variant->known;
    for (size_t i = 0; i < known->count; i++) {
        tap_value *value = tap_map_get_name(&scope->values, known->at[i].name);
        if (tap_is_constant(value)) {
            TAP_TRY(tap_add_known_node(scope->graph, &known->at[i], value));
        }
    }
    return NULL;
}

static tap_status read_values(tap_onnx_model *model, tap_bytes variant, const tap_port *ports,
                              const tap_tensor **values) {
    for (tap_bytes message; tap_wire_next(&variant, VARIANT_VALUE, &message);) {
        const char *name = NULL;
        tap_tensor *value = TAP_NEW(&model->files.arena, tap_tensor, 1);
        TAP_CHECK_ALLOC(value);
        TAP_TRY(tap_read_tensor_proto(&model->files, message, &name, value));
        size_t i = 0;
        while (i < model->graph->input_count && strcmp(ports[i].name, name) != 0) {
            i++;
        }
        TAP_REQUIRE(i < model->graph->input_count && value->dtype == model->inputs[i].dtype &&
                        tap_shape_equal(&value->shape, &ports[i].shape),
                    "it is damaged: the value of '%s' fits no input; compile it again", name);
        values[i] = value;
    }
    return NULL;
}

static tap_status list_values(tap_importer *importer, tap_port *const *ports) {
    tap_onnx_model *model = importer->model;
    tap_compilation *info = &model->compiled->info;
    const size_t count = model->graph->input_count;
    const tap_tensor **values =
        TAP_NEW(&model->files.arena, const tap_tensor *, (info->shape_count * count));
    TAP_CHECK_ALLOC(values);
    info->values = values;
    tap_bytes rest = importer->record.message;
    tap_bytes variant;
    for (size_t v = 0; tap_wire_next(&rest, RECORD_VARIANT, &variant); v++) {
        TAP_TRY(read_values(model, variant, ports[v], values + v * count));
    }
    return NULL;
}

tap_status tap_merge_inputs(tap_importer *importer, tap_port *const *ports) {
    tap_onnx_model *model = importer->model;
    tap_compilation *info = &model->compiled->info;
    const size_t count = model->graph->input_count;
    tap_shape *shapes = TAP_NEW(&model->files.arena, tap_shape, info->shape_count * count);
    TAP_CHECK_ALLOC(shapes);
    info->shapes = shapes;
    TAP_TRY(list_values(importer, ports));
    tap_bytes rest = importer->record.message;
    for (size_t i = 0; i < count; i++) {
        tap_bytes message = {0};
        tap_port declared;
        tap_wire_next(&rest, RECORD_INPUT, &message);
        TAP_TRY(tap_read_port_proto(&model->files, message, &declared));
        tap_shape common = ports[0][i].shape;
        for (size_t v = 0; v < info->shape_count; v++) {
            const tap_shape *shape = &ports[v][i].shape;
            TAP_TRY_IN(tap_shape_check(shape), "input '%s'", ports[v][i].name);
            shapes[v * count + i] = *shape;
            common.rank = shape->rank == common.rank ? common.rank : -1;
            for (int axis = 0; axis < common.rank; axis++) {
                common.dims[axis] = shape->dims[axis] == common.dims[axis] ? shape->dims[axis] : -1;
            }
        }
        model->inputs[i].shape = common;
        for (int axis = 0; axis < common.rank; axis++) {
            model->inputs[i].dim_names[axis] =
                common.dims[axis] < 0 ? declared.dim_names[axis] : NULL;
        }
    }
    return NULL;
}
