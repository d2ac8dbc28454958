#include <string.h>

#include "onnx/proto.h"
#include "onnx/wire.h"

enum { NODE_INPUT = 1, NODE_OUTPUT, NODE_NAME, NODE_OP, NODE_ATTRIBUTE, NODE_DOMAIN = 7 };

// An attribute's type number is one less than the number of the field that holds its value.
enum { NAME = 1, FLOAT, INT, STRING, TENSOR, GRAPH, FLOATS, INTS, STRINGS, TYPE = 20 };

const char *tap_onnx_domain(const char *spelling) {
    return strcmp(spelling, "ai.onnx") == 0 ? "" : spelling;
}

static size_t without_empty_tail(const char *const *names, size_t count) {
    while (count && !*names[count - 1]) {
        count--;
    }
    return count;
}

tap_status tap_read_node_proto(tap_onnx_files *files, tap_bytes message, tap_node_proto *node) {
    tap_arena *arena = &files->arena;
    TAP_TRY(tap_wire_check(message));
    *node = (tap_node_proto){
        .name = tap_wire_string(message, NODE_NAME, arena),
        .op = tap_wire_string(message, NODE_OP, arena),
        .domain = tap_wire_string(message, NODE_DOMAIN, arena),
    };
    node->inputs = tap_wire_strings(message, NODE_INPUT, arena, &node->input_count);
    node->outputs = tap_wire_strings(message, NODE_OUTPUT, arena, &node->output_count);
    TAP_CHECK_ALLOC(node->name && node->op && node->domain && node->inputs && node->outputs);
    node->domain = tap_onnx_domain(node->domain);
    node->input_count = without_empty_tail(node->inputs, node->input_count);
    node->output_count = without_empty_tail(node->outputs, node->output_count);
    return NULL;
}

static tap_status read_tensor(tap_onnx_files *files, tap_bytes message, tap_attribute *attribute) {
    tap_tensor *tensor = TAP_NEW(&files->arena, tap_tensor, 1);
    TAP_CHECK_ALLOC(tensor);
    attribute->value.tensor = tensor;
    const char *unused_name = NULL;
    return tap_read_tensor_proto(files, tap_wire_bytes(message, TENSOR), &unused_name, tensor);
}

static tap_status read_value(tap_onnx_files *files, tap_bytes message, tap_attribute *attribute) {
    tap_arena *arena = &files->arena;
    void *list = NULL;
    size_t count = 0;
    switch ((uint64_t)tap_wire_int(message, TYPE) + 1) {
    case FLOAT:
        attribute->kind = TAP_ATTRIBUTE_FLOAT;
        attribute->value.real = tap_wire_float(message, FLOAT);
        return NULL;
    case INT:
        attribute->kind = TAP_ATTRIBUTE_INT;
        attribute->value.integer = tap_wire_int(message, INT);
        return NULL;
    case STRING:
        attribute->kind = TAP_ATTRIBUTE_STRING;
        attribute->value.string = tap_wire_string(message, STRING, arena);
        TAP_CHECK_ALLOC(attribute->value.string);
        return NULL;
    case TENSOR:
        attribute->kind = TAP_ATTRIBUTE_TENSOR;
        return read_tensor(files, message, attribute);
    case FLOATS:
        attribute->kind = TAP_ATTRIBUTE_FLOATS;
        TAP_TRY(tap_wire_numbers(message, FLOATS, sizeof(float), arena, &list, &count));
        attribute->value.floats = (tap_floats){list, count};
        return NULL;
    case INTS:
        attribute->kind = TAP_ATTRIBUTE_INTS;
        TAP_TRY(tap_wire_numbers(message, INTS, 0, arena, &list, &count));
        attribute->value.ints = (tap_ints){list, count};
        return NULL;
    case STRINGS:
        attribute->kind = TAP_ATTRIBUTE_STRINGS;
        list = tap_wire_strings(message, STRINGS, arena, &count);
        TAP_CHECK_ALLOC(list);
        attribute->value.strings = (tap_strings){list, count};
        return NULL;
    default:
        return tap_fail(TAP_UNSUPPORTED, "its type is not supported; use dense tensors or numbers");
    }
}

tap_status tap_read_attribute_protos(tap_onnx_files *files, tap_bytes message,
                                     tap_node_proto *node) {
    for (tap_bytes proto; tap_wire_next(&message, NODE_ATTRIBUTE, &proto);) {
        TAP_TRY(tap_wire_check(proto));
        tap_attribute attribute = {.name = tap_wire_string(proto, NAME, &files->arena)};
        TAP_CHECK_ALLOC(attribute.name);
        if (tap_wire_int(proto, TYPE) == GRAPH - 1) {
            const tap_body_proto body = {attribute.name, tap_wire_bytes(proto, GRAPH)};
            TAP_APPEND(&files->arena, node->bodies, node->body_count, body);
        } else {
            TAP_TRY_IN(read_value(files, proto, &attribute), "attribute '%s'", attribute.name);
            TAP_APPEND(&files->arena, node->attributes, node->attribute_count, attribute);
        }
    }
    return NULL;
}
