#include "onnx/upgrade.h"

#include <string.h>

// Attributes that later opsets turned into inputs. A name that ends in * is a prefix.
static const struct {
    const char *op;
    const char *attribute;
    size_t input;
} moved[] = {
    {"Clip", "min", 1},     {"Clip", "max", 2},     {"Reduce*", "axes", 1},
    {"Slice", "starts", 1}, {"Slice", "ends", 2},   {"Slice", "axes", 3},
    {"Split", "split", 1},  {"Squeeze", "axes", 1}, {"Unsqueeze", "axes", 1},
};

const tap_op *tap_onnx_find_op(const tap_node_proto *proto) {
    return tap_op_find(proto->domain, proto->op);
}

tap_status tap_attribute_tensor(const tap_attribute *attribute, tap_arena *arena,
                                tap_tensor *tensor) {
    switch (attribute->kind) {
    case TAP_ATTRIBUTE_TENSOR:
        *tensor = *attribute->value.tensor;
        return NULL;
    case TAP_ATTRIBUTE_INT:
    case TAP_ATTRIBUTE_FLOAT:
        *tensor = tap_tensor_plain(attribute->kind == TAP_ATTRIBUTE_INT ? TAP_INT64 : TAP_FLOAT32,
                                   &(tap_shape){0});
        tensor->data = tap_arena_copy(arena, &attribute->value, tap_tensor_bytes(tensor));
        TAP_CHECK_ALLOC(tensor->data);
        return NULL;
    case TAP_ATTRIBUTE_INTS:
        *tensor =
            tap_tensor_plain(TAP_INT64, &(tap_shape){1, {(int64_t)attribute->value.ints.count}});
        tensor->data = (void *)attribute->value.ints.at;
        return NULL;
    case TAP_ATTRIBUTE_FLOATS:
        *tensor = tap_tensor_plain(TAP_FLOAT32,
                                   &(tap_shape){1, {(int64_t)attribute->value.floats.count}});
        tensor->data = (void *)attribute->value.floats.at;
        return NULL;
    default:
        return tap_fail(TAP_UNSUPPORTED, "attribute '%s' holds strings, which are not supported",
                        attribute->name);
    }
}

static bool matches(const char *pattern, const char *op) {
    const size_t length = strcspn(pattern, "*");
    return pattern[length] ? strncmp(pattern, op, length) == 0 : strcmp(pattern, op) == 0;
}

static tap_attribute *find_attribute(const tap_node_proto *proto, const char *name) {
    for (size_t i = 0; i < proto->attribute_count; i++) {
        if (strcmp(proto->attributes[i].name, name) == 0) {
            return &proto->attributes[i];
        }
    }
    return NULL;
}

static tap_status set_input(tap_graph *graph, tap_node *node, size_t index, tap_value *value) {
    if (index >= node->input_count) {
        tap_value **inputs = TAP_NEW(graph->arena, tap_value *, index + 1);
        TAP_CHECK_ALLOC(inputs);
        for (size_t i = 0; i < node->input_count; i++) {
            inputs[i] = node->inputs[i];
        }
        node->inputs = inputs;
        node->input_count = index + 1;
    }
    node->inputs[index] = value;
    return NULL;
}

static tap_status move_to_input(tap_graph *graph, tap_node_proto *proto, tap_node *node,
                                tap_attribute *attribute, size_t input) {
    tap_value *value = tap_graph_add_helper(graph, node, attribute->name);
    TAP_CHECK_ALLOC(value);
    value->kind = TAP_VALUE_WEIGHT;
    TAP_TRY(tap_attribute_tensor(attribute, graph->arena, &value->tensor));
    *attribute = proto->attributes[--proto->attribute_count];
    return set_input(graph, node, input, value);
}

static tap_status set_default(tap_graph *graph, tap_node_proto *proto, tap_attribute attribute) {
    if (!find_attribute(proto, attribute.name)) {
        TAP_APPEND(graph->arena, proto->attributes, proto->attribute_count, attribute);
    }
    return NULL;
}

static tap_attribute integer(const char *name, int64_t value) {
    return (tap_attribute){name, TAP_ATTRIBUTE_INT, {.integer = value}};
}

tap_status tap_onnx_upgrade(tap_graph *graph, int64_t opset, tap_node_proto *proto,
                            tap_node *node) {
    if (*proto->domain) {
        return NULL;
    }
    if (opset < 13 && (node->op == &tap_op_softmax || node->op == &tap_op_log_softmax)) {
        TAP_TRY(set_default(graph, proto, integer("axis", 1)));
        TAP_TRY(set_default(graph, proto, integer("to_last_axis", 1)));
    }
    if (opset < 9 && node->op == &tap_op_scan) {
        return tap_fail(TAP_UNSUPPORTED, "the batched Scan of opset 8 is not supported; convert "
                                         "the model to opset 9 or later");
    }
    for (size_t i = 0; i < TAP_COUNT_OF(moved) && proto->attribute_count; i++) {
        tap_attribute *attribute =
            matches(moved[i].op, proto->op) ? find_attribute(proto, moved[i].attribute) : NULL;
        if (attribute) {
            TAP_TRY(move_to_input(graph, proto, node, attribute, moved[i].input));
        }
    }
    return NULL;
}
