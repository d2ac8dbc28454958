#include "onnx/encode.h"

#include "onnx/fields.h"

tap_message tap_encode_tensor(tap_arena *arena, const char *name, const tap_tensor *tensor) {
    tap_message message = {arena};
    for (int axis = 0; axis < tensor->shape.rank; axis++) {
        tap_put_int(&message, TENSOR_DIMS, tensor->shape.dims[axis]);
    }
    tap_put_int(&message, TENSOR_DATA_TYPE, tensor->dtype);
    tap_put_string(&message, TENSOR_NAME, name);
    tap_put_bytes(&message, TENSOR_RAW_DATA, (tap_bytes){tensor->data, tap_tensor_bytes(tensor)});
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

void tap_put_int_attribute(tap_message *node, const char *name, int64_t value) {
    tap_message field = {node->arena};
    tap_put_int(&field, ATTRIBUTE_INT, value);
    put_attribute(node, name, ATTRIBUTE_INT, field);
}

void tap_put_bytes_attribute(tap_message *node, const char *name, tap_message contents) {
    tap_message field = {node->arena};
    tap_put_message(&field, ATTRIBUTE_STRING, contents);
    put_attribute(node, name, ATTRIBUTE_STRING, field);
}

void tap_put_string_attribute(tap_message *node, const char *name, const char *text) {
    tap_message field = {node->arena};
    tap_put_string(&field, ATTRIBUTE_STRING, text);
    put_attribute(node, name, ATTRIBUTE_STRING, field);
}

void tap_put_metadata(tap_message *model, const char *key, const char *value) {
    tap_message entry = {model->arena};
    tap_put_string(&entry, ENTRY_KEY, key);
    tap_put_string(&entry, ENTRY_VALUE, value);
    tap_put_message(model, MODEL_METADATA, entry);
}
