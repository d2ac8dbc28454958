#include "formats/onnx/export/copy.h"

#include "formats/onnx/export/encode.h"
#include "formats/onnx/fields.h"
#include "formats/onnx/import/proto.h"
#include "formats/onnx/import/scope.h"
#include "formats/protobuf/wire.h"

typedef struct copier {
    tap_onnx_files *files;
    const tap_written_node *node; // NULL within a function that stays one
    size_t depth;
} copier;

// Adds a copy of one field to `out`.
typedef tap_status field_copier(copier *c, const tap_wire_field *field, tap_message *out);

static tap_status copy_fields(copier *c, tap_bytes message, field_copier *copy, tap_message *out) {
    for (tap_wire_field field; tap_wire_take(&message, &field);) {
        TAP_TRY(copy(c, &field, out));
    }
    return NULL;
}

static tap_status copy_nested(copier *c, const tap_wire_field *field, field_copier *copy,
                              tap_message *out) {
    tap_message inner = {out->arena};
    TAP_TRY(copy_fields(c, field->payload, copy, &inner));
    tap_put_message(out, field->number, inner);
    return NULL;
}

static tap_status keep(const tap_wire_field *field, tap_message *out) {
    tap_put_encoded(out, field->whole);
    return NULL;
}

static tap_status copy_name(const copier *c, const tap_wire_field *field, tap_message *out) {
    const tap_bytes name = field->payload;
    const tap_value *value = c->node ? tap_map_get(&c->node->names, name.data, name.size) : NULL;
    if (!value) {
        return keep(field, out);
    }
    // A value with no name is an input that the function's caller left out.
    tap_put_string(out, field->number, value->name ? value->name : "");
    return NULL;
}

static tap_status copy_tensor(const copier *c, const tap_wire_field *field, tap_message *out) {
    if (!tap_wire_int(field->payload, TENSOR_DATA_LOCATION)) {
        return keep(field, out);
    }
    const char *name = NULL;
    tap_tensor tensor;
    TAP_TRY(tap_read_tensor_proto(c->files, field->payload, &name, &tensor));
    tap_put_message(out, field->number, tap_encode_tensor(out->arena, name, &tensor));
    return NULL;
}

static tap_status copy_port_field(copier *c, const tap_wire_field *field, tap_message *out) {
    return field->number == VALUE_NAME ? copy_name(c, field, out) : keep(field, out);
}

static field_copier copy_node_field;

static tap_status copy_graph_field(copier *c, const tap_wire_field *field, tap_message *out) {
    switch (field->number) {
    case GRAPH_NODE:
        return copy_nested(c, field, copy_node_field, out);
    case GRAPH_INITIALIZER:
        return copy_tensor(c, field, out);
    case GRAPH_INPUT:
    case GRAPH_OUTPUT:
    case GRAPH_VALUE_INFO:
        return copy_nested(c, field, copy_port_field, out);
    default:
        return keep(field, out);
    }
}

// All but the name, which comes from the attribute that refers to this one, if any does.
static tap_status copy_attribute_field(copier *c, const tap_wire_field *field, tap_message *out) {
    switch (field->number) {
    case ATTRIBUTE_NAME:
        return NULL;
    case ATTRIBUTE_TENSOR:
        return copy_tensor(c, field, out);
    case ATTRIBUTE_GRAPH:
        TAP_TRY(tap_check_nesting(c->depth + 1));
        return copy_nested(&(copier){c->files, c->node, c->depth + 1}, field, copy_graph_field,
                           out);
    default:
        return keep(field, out);
    }
}

static tap_status copy_attribute(copier *c, tap_bytes attribute, tap_message *out) {
    tap_message copy = {out->arena};
    tap_put_bytes(&copy, ATTRIBUTE_NAME, tap_wire_bytes(attribute, ATTRIBUTE_NAME));
    const tap_bytes reference = tap_wire_bytes(attribute, ATTRIBUTE_REFERENCE);
    if (reference.size && c->node) {
        const tap_bytes *given = tap_map_get(&c->node->arguments, reference.data, reference.size);
        if (!given) {
            return NULL;
        }
        attribute = *given;
    }
    TAP_TRY(copy_fields(c, attribute, copy_attribute_field, &copy));
    tap_put_message(out, NODE_ATTRIBUTE, copy);
    return NULL;
}

static tap_status copy_node_field(copier *c, const tap_wire_field *field, tap_message *out) {
    switch (field->number) {
    case NODE_INPUT:
    case NODE_OUTPUT:
        return copy_name(c, field, out);
    case NODE_ATTRIBUTE:
        return copy_attribute(c, field->payload, out);
    default:
        return keep(field, out);
    }
}

// A name that was made for the node must stick, since its neighbours may be gone.
static tap_status copy_renamed_field(copier *c, const tap_wire_field *field, tap_message *out) {
    if (field->number == NODE_OP) {
        tap_put_string(out, NODE_NAME, c->node->name);
    }
    return field->number == NODE_NAME ? NULL : copy_node_field(c, field, out);
}

tap_status tap_copy_node(tap_onnx_files *files, const tap_written_node *node, tap_message *copy) {
    if (!node->message.size) {
        *copy = tap_encode_node(&files->arena, node->name, "", "Identity",
                                (tap_strings){&node->reads[0]->name, 1},
                                (tap_strings){&node->outputs[0]->name, 1});
        return NULL;
    }
    *copy = (tap_message){&files->arena};
    return copy_fields(&(copier){files, node}, node->message, copy_renamed_field, copy);
}

static tap_status copy_function_field(copier *c, const tap_wire_field *field, tap_message *out) {
    return field->number == FUNCTION_NODE ? copy_nested(c, field, copy_node_field, out)
                                          : keep(field, out);
}

tap_status tap_copy_function(tap_onnx_files *files, tap_bytes function, tap_message *copy) {
    *copy = (tap_message){&files->arena};
    return copy_fields(&(copier){files}, function, copy_function_field, copy);
}
