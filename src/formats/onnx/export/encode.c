#include "formats/onnx/export/encode.h"

#include "formats/onnx/fields.h"

static tap_message start_tensor(tap_arena *arena, const char *name, const tap_tensor *tensor) {
    tap_message message = {arena};
    for (int axis = 0; axis < tensor->shape.rank; axis++) {
        tap_put_int(&message, TENSOR_DIMS, tensor->shape.dims[axis]);
    }
    tap_put_int(&message, TENSOR_DATA_TYPE, tensor->dtype);
    tap_put_string(&message, TENSOR_NAME, name);
    return message;
}

tap_message tap_encode_tensor(tap_arena *arena, const char *name, const tap_tensor *tensor) {
    tap_message message = start_tensor(arena, name, tensor);
    tap_put_bytes(&message, TENSOR_RAW_DATA, (tap_bytes){tensor->data, tap_tensor_bytes(tensor)});
    return message;
}

static void put_entry(tap_message *message, uint32_t number, const char *key, const char *value) {
    tap_message entry = {message->arena};
    tap_put_string(&entry, ENTRY_KEY, key);
    tap_put_string(&entry, ENTRY_VALUE, value);
    tap_put_message(message, number, entry);
}

tap_message tap_encode_external_tensor(tap_arena *arena, const char *name, const tap_tensor *tensor,
                                       const char *location, size_t offset) {
    tap_message message = start_tensor(arena, name, tensor);
    put_entry(&message, TENSOR_EXTERNAL_DATA, "location", location);
    put_entry(&message, TENSOR_EXTERNAL_DATA, "offset", tap_arena_format(arena, "%zu", offset));
    put_entry(&message, TENSOR_EXTERNAL_DATA, "length",
              tap_arena_format(arena, "%zu", tap_tensor_bytes(tensor)));
    tap_put_int(&message, TENSOR_DATA_LOCATION, 1);
    return message;
}

static tap_message encode_shape(tap_arena *arena, const tap_port *port) {
    tap_message shape = {arena};
    for (int axis = 0; axis < port->shape.rank; axis++) {
        tap_message dim = {arena};
        if (port->shape.dims[axis] >= 0) {
            tap_put_int(&dim, DIM_VALUE, port->shape.dims[axis]);
        } else if (port->dim_names[axis]) {
            tap_put_string(&dim, DIM_PARAM, port->dim_names[axis]);
        }
        tap_put_message(&shape, SHAPE_DIM, dim);
    }
    return shape;
}

tap_message tap_encode_port(tap_arena *arena, const tap_port *port) {
    tap_message message = {arena};
    tap_put_string(&message, VALUE_NAME, port->name);
    if (!port->dtype) {
        return message;
    }
    tap_message tensor = {arena};
    tap_put_int(&tensor, TENSOR_ELEMENT, port->dtype);
    if (port->shape.rank >= 0) {
        tap_put_message(&tensor, TENSOR_SHAPE, encode_shape(arena, port));
    }
    tap_message type = {arena};
    tap_put_message(&type, TYPE_TENSOR, tensor);
    tap_put_message(&message, VALUE_TYPE, type);
    return message;
}

tap_message tap_encode_node(tap_arena *arena, const char *name, const char *domain, const char *op,
                            tap_strings inputs, tap_strings outputs) {
    tap_message node = {arena};
    for (size_t i = 0; i < inputs.count; i++) {
        tap_put_string(&node, NODE_INPUT, inputs.at[i]);
    }
    for (size_t i = 0; i < outputs.count; i++) {
        tap_put_string(&node, NODE_OUTPUT, outputs.at[i]);
    }
    tap_put_string(&node, NODE_NAME, name);
    tap_put_string(&node, NODE_OP, op);
    if (*domain) {
        tap_put_string(&node, NODE_DOMAIN, domain);
    }
    return node;
}

static void put_attribute(tap_message *node, const char *name, uint32_t number, tap_message value) {
    tap_message attribute = {node->arena};
    tap_put_string(&attribute, ATTRIBUTE_NAME, name);
    tap_put_fields(&attribute, value);
    tap_put_int(&attribute, ATTRIBUTE_TYPE, number - 1);
    tap_put_message(node, NODE_ATTRIBUTE, attribute);
}

// Returns the number of the field.
static uint32_t put_value(tap_message *field, const tap_attribute *attribute) {
    switch (attribute->kind) {
    case TAP_ATTRIBUTE_FLOAT:
        tap_put_float(field, ATTRIBUTE_FLOAT, attribute->value.real);
        return ATTRIBUTE_FLOAT;
    case TAP_ATTRIBUTE_STRING:
        tap_put_string(field, ATTRIBUTE_STRING, attribute->value.string);
        return ATTRIBUTE_STRING;
    case TAP_ATTRIBUTE_TENSOR:
        tap_put_message(field, ATTRIBUTE_TENSOR,
                        tap_encode_tensor(field->arena, "", attribute->value.tensor));
        return ATTRIBUTE_TENSOR;
    case TAP_ATTRIBUTE_INTS:
        for (size_t i = 0; i < attribute->value.ints.count; i++) {
            tap_put_int(field, ATTRIBUTE_INTS, attribute->value.ints.at[i]);
        }
        return ATTRIBUTE_INTS;
    case TAP_ATTRIBUTE_FLOATS:
        for (size_t i = 0; i < attribute->value.floats.count; i++) {
            tap_put_float(field, ATTRIBUTE_FLOATS, attribute->value.floats.at[i]);
        }
        return ATTRIBUTE_FLOATS;
    case TAP_ATTRIBUTE_STRINGS:
        for (size_t i = 0; i < attribute->value.strings.count; i++) {
            tap_put_string(field, ATTRIBUTE_STRINGS, attribute->value.strings.at[i]);
        }
        return ATTRIBUTE_STRINGS;
    default:
        tap_put_int(field, ATTRIBUTE_INT, attribute->value.integer);
        return ATTRIBUTE_INT;
    }
}

void tap_put_attribute(tap_message *node, const tap_attribute *attribute) {
    tap_message field = {node->arena};
    const uint32_t number = put_value(&field, attribute);
    put_attribute(node, attribute->name, number, field);
}

void tap_put_int_attribute(tap_message *node, const char *name, int64_t value) {
    tap_put_attribute(node, &(tap_attribute){name, TAP_ATTRIBUTE_INT, {.integer = value}});
}

void tap_put_bytes_attribute(tap_message *node, const char *name, tap_message contents) {
    tap_message field = {node->arena};
    tap_put_message(&field, ATTRIBUTE_STRING, contents);
    put_attribute(node, name, ATTRIBUTE_STRING, field);
}

void tap_put_graph_attribute(tap_message *node, const char *name, tap_message graph) {
    tap_message field = {node->arena};
    tap_put_message(&field, ATTRIBUTE_GRAPH, graph);
    put_attribute(node, name, ATTRIBUTE_GRAPH, field);
}

void tap_put_string_attribute(tap_message *node, const char *name, const char *text) {
    tap_put_attribute(node, &(tap_attribute){name, TAP_ATTRIBUTE_STRING, {.string = text}});
}

void tap_put_metadata(tap_message *model, const char *key, const char *value) {
    put_entry(model, MODEL_METADATA, key, value);
}

void tap_put_opset(tap_message *model, const char *domain, int64_t version) {
    tap_message entry = {model->arena};
    tap_put_string(&entry, OPSET_DOMAIN, domain);
    tap_put_int(&entry, OPSET_VERSION, version);
    tap_put_message(model, MODEL_OPSET, entry);
}
