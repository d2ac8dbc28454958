#include "formats/onnx/builder.h"

#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "base/path.h"
#include "formats/onnx/export/encode.h"
#include "formats/onnx/fields.h"
#include "formats/onnx/import/load.h"
#include "formats/onnx/import/proto.h"
#include "ops/op.h"
#include "os/transaction.h"

enum { IR_VERSION = 10 };

typedef struct borrowed_tensor {
    const char *name;
    tap_tensor tensor;
} borrowed_tensor;

struct tap_builder {
    tap_arena arena;
    tap_arena scratch; // for one call
    int opset;
    tap_bytes *fields; // of the GraphProto
    size_t field_count;
    borrowed_tensor *borrowed;
    size_t borrowed_count;
    tap_builder *next_body; // freed with it
};

tap_status tap_builder_create(int opset, tap_builder **builder) {
    TAP_REQUIRE(opset > 0, "there is no opset %d; give one of ONNX's, such as 24", opset);
    *builder = calloc(1, sizeof **builder);
    TAP_CHECK_ALLOC(*builder);
    (*builder)->opset = opset;
    return NULL;
}

tap_status tap_builder_create_body(tap_builder *main, tap_builder **body) {
    TAP_TRY(tap_builder_create(main->opset, body));
    (*body)->next_body = main->next_body;
    main->next_body = *body;
    return NULL;
}

void tap_builder_free(tap_builder *builder) {
    while (builder) {
        tap_builder *next = builder->next_body;
        tap_arena_release(&builder->arena);
        tap_arena_release(&builder->scratch);
        free(builder);
        builder = next;
    }
}

static tap_arena *fresh_scratch(tap_builder *builder) {
    tap_arena_reset(&builder->scratch);
    return &builder->scratch;
}

// Flattening copies all that the message borrows.
static tap_status add_field(tap_builder *builder, uint32_t number, tap_message message) {
    tap_message field = {message.arena};
    tap_put_message(&field, number, message);
    field.arena = &builder->arena;
    tap_bytes bytes;
    TAP_TRY(tap_message_flatten(&field, &bytes));
    TAP_APPEND(&builder->arena, builder->fields, builder->field_count, bytes);
    return NULL;
}

static tap_status add_port(tap_builder *builder, uint32_t number, const tap_port *port) {
    TAP_REQUIRE(port->name && *port->name, "an input or output needs a name");
    TAP_REQUIRE(port->shape.rank <= TAP_MAX_RANK, "'%s' has rank %d, but the limit is %d",
                port->name, port->shape.rank, TAP_MAX_RANK);
    return add_field(builder, number, tap_encode_port(fresh_scratch(builder), port));
}

tap_status tap_builder_add_input(tap_builder *builder, const tap_port *port) {
    TAP_TRY(add_port(builder, GRAPH_INPUT, port));
    tap_status status = port->default_value
                            ? tap_builder_copy_constant(builder, port->name, port->default_value)
                            : NULL;
    builder->field_count -= status != NULL;
    return status;
}

tap_status tap_builder_add_output(tap_builder *builder, const tap_port *port) {
    return add_port(builder, GRAPH_OUTPUT, port);
}

tap_status tap_builder_copy_constant(tap_builder *builder, const char *name,
                                     const tap_tensor *tensor) {
    TAP_REQUIRE(name && *name && tensor, "a constant needs a name and a tensor");
    tap_arena *scratch = fresh_scratch(builder);
    tap_tensor plain;
    TAP_TRY(tap_tensor_as_plain(tensor, scratch, &plain));
    TAP_TRY_IN(add_field(builder, GRAPH_INITIALIZER, tap_encode_tensor(scratch, name, &plain)),
               "constant '%s'", name);
    return NULL;
}

tap_status tap_builder_add_constant(tap_builder *builder, const char *name,
                                    const tap_tensor *tensor) {
    TAP_REQUIRE(name && *name && tensor, "a constant needs a name and a tensor");
    TAP_REQUIRE(tap_tensor_is_plain(tensor),
                "constant '%s' is not plain, so it cannot be borrowed; copy it instead", name);
    borrowed_tensor added = {name, tap_tensor_plain(tensor->dtype, &tensor->shape)};
    added.tensor.data = tensor->data;
    added.tensor.is_mapped = tensor->is_mapped;
    TAP_TRY(tap_arena_keep(&builder->arena, &added.name));
    TAP_APPEND(&builder->arena, builder->borrowed, builder->borrowed_count, added);
    return NULL;
}

static bool are_all_set(tap_strings list) {
    for (size_t i = 0; i < list.count; i++) {
        if (!list.at || !list.at[i]) {
            return false;
        }
    }
    return true;
}

static bool has_value(const tap_attribute *attribute) {
    switch (attribute->kind) {
    case TAP_ATTRIBUTE_INT:
    case TAP_ATTRIBUTE_FLOAT:
        return true;
    case TAP_ATTRIBUTE_STRING:
        return attribute->value.string;
    case TAP_ATTRIBUTE_TENSOR:
        return attribute->value.tensor && tap_tensor_is_plain(attribute->value.tensor);
    case TAP_ATTRIBUTE_INTS:
        return attribute->value.ints.at || !attribute->value.ints.count;
    case TAP_ATTRIBUTE_FLOATS:
        return attribute->value.floats.at || !attribute->value.floats.count;
    case TAP_ATTRIBUTE_STRINGS:
        return are_all_set(attribute->value.strings);
    default:
        return false;
    }
}

static tap_message with_fields(const tap_builder *builder, const char *name, tap_message graph) {
    tap_put_string(&graph, GRAPH_NAME, name);
    for (size_t i = 0; i < builder->field_count; i++) {
        tap_put_encoded(&graph, builder->fields[i]);
    }
    return graph;
}

tap_status tap_builder_add_node(tap_builder *builder, const tap_node_recipe *node) {
    return tap_builder_add_parent(builder, node, (tap_builder_bodies){0});
}

tap_status tap_builder_add_parent(tap_builder *builder, const tap_node_recipe *node,
                                  tap_builder_bodies bodies) {
    const char *name = node->name ? node->name : "";
    TAP_REQUIRE(node->op && are_all_set(node->inputs) && are_all_set(node->outputs),
                "node '%s' needs an op, and a name for each input and output; \"\" leaves one out",
                name);
    tap_message message =
        tap_encode_node(fresh_scratch(builder), name, node->domain ? node->domain : "", node->op,
                        node->inputs, node->outputs);
    for (size_t i = 0; i < node->attribute_count; i++) {
        TAP_REQUIRE(node->attributes && node->attributes[i].name && has_value(&node->attributes[i]),
                    "attribute %zu of node '%s' (%s) needs a name, a kind and a plain value", i + 1,
                    name, node->op);
        tap_put_attribute(&message, &node->attributes[i]);
    }
    for (const tap_builder_body *body = bodies.at; bodies.count--; body++) {
        tap_put_graph_attribute(
            &message, body->attribute,
            with_fields(body->builder, body->attribute, (tap_message){message.arena}));
    }
    return add_field(builder, GRAPH_NODE, message);
}

// `graph` has the initializers that stand for the borrowed tensors.
static tap_status write_model(const tap_builder *builder, tap_message graph, tap_bytes *file) {
    tap_message model = {graph.arena};
    tap_put_int(&model, MODEL_IR_VERSION, IR_VERSION);
    tap_put_string(&model, MODEL_PRODUCER, "tensortap");
    tap_put_message(&model, MODEL_GRAPH, with_fields(builder, "main", graph));
    tap_put_opset(&model, "", builder->opset);
    tap_put_opset(&model, "com.microsoft", 1);
    tap_put_opset(&model, TAP_DOMAIN, TAP_DOMAIN_VERSION);
    return tap_message_flatten(&model, file);
}

// Lists the borrowed tensors in `arena`, and writes the rest in `scratch`.
static tap_status write_contents(const tap_builder *builder, tap_arena *arena, tap_arena *scratch,
                                 tap_onnx_contents *contents) {
    tap_message graph = {scratch};
    for (size_t i = 0; i < builder->borrowed_count; i++) {
        const borrowed_tensor *next = &builder->borrowed[i];
        tap_message name_only = {scratch};
        tap_put_string(&name_only, TENSOR_NAME, next->name);
        tap_put_message(&graph, GRAPH_INITIALIZER, name_only);
        tap_feed kept = {next->name, tap_arena_copy(arena, &next->tensor, sizeof next->tensor)};
        TAP_CHECK_ALLOC(kept.tensor);
        TAP_TRY(tap_arena_keep(arena, &kept.name));
        TAP_APPEND(arena, contents->borrowed, contents->borrowed_count, kept);
    }
    return write_model(builder, graph, &contents->file);
}

tap_status tap_onnx_build(const tap_builder *builder, tap_onnx_model *model) {
    tap_onnx_files *files = &model->files;
    tap_arena scratch = {0};
    tap_status status = write_contents(builder, &files->arena, &scratch, &files->contents);
    status = status ? status : tap_onnx_files_copy(files, files->contents.file);
    tap_arena_release(&scratch);
    status = status ? status : tap_onnx_read(model);
    return status ? tap_annotate(status, "cannot build the model") : NULL;
}

tap_status tap_onnx_build_translated(const tap_builder *builder, const tap_translation *translation,
                                     tap_onnx_model *model) {
    tap_arena scratch = {0};
    tap_onnx_contents contents = {0};
    tap_status status = write_contents(builder, &scratch, &scratch, &contents);
    status = status ? status : tap_onnx_read_translated(model, &contents, translation);
    tap_arena_release(&scratch);
    return status;
}

static tap_status save(const tap_builder *builder, const char *path, tap_arena *scratch) {
    static const uint8_t padding[TAP_DATA_ALIGNMENT];
    TAP_TRY(tap_check_replaceable(path));
    const char *data_path = tap_arena_format(scratch, "%s.data", path);
    tap_bytes *parts = TAP_NEW(scratch, tap_bytes, 2 * builder->borrowed_count);
    TAP_CHECK_ALLOC(data_path && parts);
    tap_message graph = {scratch};
    size_t offset = 0;
    for (size_t i = 0; i < builder->borrowed_count; i++) {
        const borrowed_tensor *next = &builder->borrowed[i];
        tap_put_message(&graph, GRAPH_INITIALIZER,
                        tap_encode_external_tensor(scratch, next->name, &next->tensor,
                                                   tap_file_name(data_path), offset));
        const size_t size = tap_tensor_bytes(&next->tensor);
        const size_t room = tap_round_up(size, TAP_DATA_ALIGNMENT);
        parts[2 * i] = (tap_bytes){next->tensor.data, size};
        parts[2 * i + 1] = (tap_bytes){padding, room - size};
        offset += room;
    }
    tap_bytes file;
    TAP_TRY_IN(write_model(builder, graph, &file), "cannot write '%s'", path);
    const tap_new_file files[] = {{data_path, parts, 2 * builder->borrowed_count},
                                  {path, &file, 1}};
    return builder->borrowed_count ? tap_replace_files(files, 2) : tap_replace_files(&files[1], 1);
}

tap_status tap_builder_save(const tap_builder *builder, const char *path) {
    tap_arena scratch = {0};
    tap_status status = save(builder, path, &scratch);
    tap_arena_release(&scratch);
    return status;
}
