// The tables name ops as the file does. A name that ends in * is a prefix, and a row holds for the
// opsets below its `until`. A retired attribute that no row mentions is refused by the op itself.

#include "formats/onnx/import/upgrade.h"

#include <string.h>

#include "formats/onnx/import/expansion.h"
#include "ops/control.h"

// clang-format off
#define INTEGER(name, number) {name, TAP_ATTRIBUTE_INT, {.integer = (number)}}
#define REAL(name, number) {name, TAP_ATTRIBUTE_FLOAT, {.real = (number)}}
#define STRING(name, text) {name, TAP_ATTRIBUTE_STRING, {.string = (text)}}
// clang-format on

static const struct {
    const char *domain;
    const char *op;
    const char *successor; // in ONNX's own domain
} renamed[] = {
    {"", "DynamicSlice", "Slice"},
    {"", "Scatter", "ScatterElements"},
    {"", "Upsample", "Resize"},
    {"com.microsoft", "Gelu", "Gelu"},
};

// What an absent attribute used to mean.
static const struct {
    const char *op;
    int64_t until;
    tap_attribute attribute;
} old_defaults[] = {
    {"Concat", 4, INTEGER("axis", 1)},
    {"DFT", 20, INTEGER("axis", 1)},
    {"HammingWindow", 29, REAL("alpha", 25.0F / 46)},
    {"HammingWindow", 29, REAL("beta", 21.0F / 46)},
    {"Hardmax", 13, INTEGER("axis", 1)},
    {"Hardmax", 13, INTEGER("to_last_axis", 1)},
    {"LogSoftmax", 13, INTEGER("axis", 1)},
    {"LogSoftmax", 13, INTEGER("to_last_axis", 1)},
    {"Resize", 11, STRING("coordinate_transformation_mode", "asymmetric")},
    {"Resize", 11, STRING("nearest_mode", "ceil_if_shrinking")},
    {"RoiAlign", 16, STRING("coordinate_transformation_mode", "output_half_pixel")},
    {"Selu", 6, REAL("alpha", 1.6732F)},
    {"Selu", 6, REAL("gamma", 1.0507F)},
    {"Softmax", 13, INTEGER("axis", 1)},
    {"Softmax", 13, INTEGER("to_last_axis", 1)},
    {"Upsample", INT64_MAX, STRING("coordinate_transformation_mode", "asymmetric")},
    {"Upsample", INT64_MAX, STRING("nearest_mode", "floor")},
};

// Attributes that make no difference to a result that is not refused. Without its `axis`, the old
// `broadcast` is a special case of the present rule.
static const struct {
    const char *op;
    int64_t until;
    const char *attribute;
} dropped[] = {
    {"*", 7, "broadcast"},
    {"*", 7, "is_test"},
    {"*", 7, "output_sequence"},
};

// Values of string attributes. Exporters mix the spellings up, so these hold for every opset.
static const struct {
    const char *op;
    const char *attribute;
    const char *before;
    const char *after;
} respelled[] = {
    {"*", "auto_pad", "", "NOTSET"},
    {"GridSample", "mode", "bicubic", "cubic"},
    {"GridSample", "mode", "bilinear", "linear"},
    {"Upsample", "mode", "bilinear", "linear"},
};

// Inputs that changed places.
static const struct {
    const char *op;
    int64_t until;
    size_t from;
    size_t to;
} shifted[] = {
    {"Resize", 11, 1, 2},
    {"Upsample", INT64_MAX, 1, 2},
};

// Attributes that later opsets turned into inputs.
static const struct {
    const char *op;
    const char *attribute;
    size_t input;
    bool becomes_list; // a number becomes a list of one
} moved[] = {
    {"Clip", "min", 1},       {"Clip", "max", 2},        {"DFT", "axis", 2},
    {"Dropout", "ratio", 1},  {"Pad", "paddings", 1},    {"Pad", "pads", 1},
    {"Pad", "value", 2},      {"Reduce*", "axes", 1},    {"Reshape", "shape", 1},
    {"Slice", "starts", 1},   {"Slice", "ends", 2},      {"Slice", "axes", 3},
    {"Split", "split", 1},    {"Squeeze", "axes", 1},    {"TopK", "k", 1, .becomes_list = true},
    {"Unsqueeze", "axes", 1}, {"Upsample", "scales", 2},
};

const tap_op *tap_onnx_find_op(const tap_node_proto *proto) {
    for (size_t i = 0; i < TAP_COUNT_OF(renamed); i++) {
        if (strcmp(proto->domain, renamed[i].domain) == 0 &&
            strcmp(proto->op, renamed[i].op) == 0) {
            return tap_op_find("", renamed[i].successor);
        }
    }
    // An expansion chooses its ops later.
    return tap_onnx_expands(proto) ? &tap_op_identity : tap_op_find(proto->domain, proto->op);
}

bool tap_onnx_is_constant(const tap_node_proto *proto) {
    return !*proto->domain && strcmp(proto->op, "Constant") == 0;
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

static void remove_attribute(tap_node_proto *proto, tap_attribute *attribute) {
    *attribute = proto->attributes[--proto->attribute_count];
}

// Refuses the old meanings that no attribute would give away.
static tap_status check_before_opset_7(const tap_node_proto *proto) {
    if (matches("BatchNormalization", proto->op) || matches("Dropout", proto->op)) {
        const tap_attribute *is_test = find_attribute(proto, "is_test");
        if (!is_test || is_test->kind != TAP_ATTRIBUTE_INT || !is_test->value.integer) {
            return tap_fail(TAP_UNSUPPORTED, "attribute 'is_test' is not set, which means "
                                             "training; export the model for inference");
        }
    }
    return NULL;
}

static tap_status upgrade_attributes(tap_arena *arena, int64_t opset, tap_node_proto *proto) {
    for (size_t i = 0; i < TAP_COUNT_OF(old_defaults); i++) {
        const tap_attribute attribute = old_defaults[i].attribute;
        if (opset < old_defaults[i].until && matches(old_defaults[i].op, proto->op) &&
            !find_attribute(proto, attribute.name)) {
            TAP_APPEND(arena, proto->attributes, proto->attribute_count, attribute);
        }
    }
    for (size_t i = 0; i < TAP_COUNT_OF(dropped); i++) {
        tap_attribute *attribute = find_attribute(proto, dropped[i].attribute);
        if (attribute && opset < dropped[i].until && matches(dropped[i].op, proto->op)) {
            remove_attribute(proto, attribute);
        }
    }
    for (size_t i = 0; i < TAP_COUNT_OF(respelled); i++) {
        tap_attribute *attribute = find_attribute(proto, respelled[i].attribute);
        if (attribute && attribute->kind == TAP_ATTRIBUTE_STRING &&
            matches(respelled[i].op, proto->op) &&
            strcmp(attribute->value.string, respelled[i].before) == 0) {
            attribute->value.string = respelled[i].after;
        }
    }
    return NULL;
}

static tap_status upgrade_inputs(tap_graph *graph, int64_t opset, tap_node_proto *proto,
                                 tap_node *node) {
    for (size_t i = 0; i < TAP_COUNT_OF(shifted); i++) {
        tap_value *value = tap_input_value(node, shifted[i].from);
        if (value && opset < shifted[i].until && matches(shifted[i].op, proto->op)) {
            node->inputs[shifted[i].from] = NULL;
            TAP_TRY(set_input(graph, node, shifted[i].to, value));
        }
    }
    for (size_t i = 0; i < TAP_COUNT_OF(moved); i++) {
        tap_attribute *attribute = find_attribute(proto, moved[i].attribute);
        if (!attribute || !matches(moved[i].op, proto->op)) {
            continue;
        }
        tap_value *value = tap_graph_add_helper(graph, node, attribute->name);
        TAP_CHECK_ALLOC(value);
        value->kind = TAP_VALUE_WEIGHT;
        TAP_TRY(tap_attribute_tensor(attribute, graph->arena, &value->tensor));
        if (moved[i].becomes_list && !value->tensor.shape.rank) {
            value->tensor.shape = (tap_shape){1, {1}};
        }
        remove_attribute(proto, attribute);
        TAP_TRY(set_input(graph, node, moved[i].input, value));
    }
    return NULL;
}

static bool is_batched_scan(int64_t opset, const tap_node *node) {
    return opset < 9 && node->op == &tap_op_scan;
}

// Leaves the Scan that one item of the batch needs.
static tap_status unbatch_scan(tap_node_proto *proto, tap_node *node) {
    TAP_REQUIRE(node->input_count, "it has no inputs");
    if (node->inputs[0]) {
        return tap_fail(TAP_UNSUPPORTED,
                        "the sequence lengths '%s' are not supported; convert the model to opset "
                        "9 or later",
                        node->inputs[0]->name);
    }
    node->input_count--;
    memmove(node->inputs, node->inputs + 1, node->input_count * sizeof *node->inputs);
    tap_attribute *directions = find_attribute(proto, "directions");
    if (directions) {
        directions->name = "scan_input_directions";
    }
    return NULL;
}

// A name that starts with two underscores is a tool's own note, and `consumed_inputs` was a hint.
// ONNX Runtime's optimiser saves each attribute at its default, even those of features that are
// off.
static void drop_idle_attributes(tap_node_proto *proto) {
    for (size_t i = proto->attribute_count; i-- > 0;) {
        tap_attribute *attribute = &proto->attributes[i];
        const bool is_zero = attribute->kind == TAP_ATTRIBUTE_INT && !attribute->value.integer;
        if (matches("__*", attribute->name) || matches("consumed_inputs", attribute->name) ||
            (is_zero && matches("sliding_window_cache", attribute->name))) {
            remove_attribute(proto, attribute);
        }
    }
}

tap_status tap_onnx_upgrade(tap_graph *graph, int64_t opset, tap_node_proto *proto,
                            tap_node *node) {
    drop_idle_attributes(proto);
    if (*proto->domain) {
        return tap_onnx_expand(graph, opset, proto, node);
    }
    TAP_REQUIRE(opset > 0, "the model names no opset for ONNX's own ops; export it again");
    if (opset > TAP_NEWEST_OPSET) {
        return tap_fail(TAP_UNSUPPORTED, "opset %lld is not supported; export with %d or earlier",
                        (long long)opset, TAP_NEWEST_OPSET);
    }
    if (opset < 7) {
        TAP_TRY(check_before_opset_7(proto));
    }
    if (is_batched_scan(opset, node)) {
        TAP_TRY(unbatch_scan(proto, node));
    }
    TAP_TRY(tap_onnx_expand(graph, opset, proto, node));
    TAP_TRY(upgrade_attributes(graph->arena, opset, proto));
    return upgrade_inputs(graph, opset, proto, node);
}

// A graph that holds a copy of `node` alone, with an input for each of the node's.
static tap_status enclose(const tap_node *node, tap_graph *graph) {
    for (size_t i = 0; i < node->input_count; i++) {
        tap_value *input = tap_graph_add_value(graph, node->inputs[i]->name);
        TAP_CHECK_ALLOC(input);
        TAP_TRY(tap_graph_add_input(graph, input));
    }
    for (size_t i = 0; i < node->output_count; i++) {
        tap_value *output = tap_graph_add_helper(graph, node, node->outputs[i]->name);
        TAP_CHECK_ALLOC(output);
        TAP_TRY(tap_graph_add_output(graph, output));
    }
    graph->capture_count = node->input_count - tap_node_own_input_count(node);
    tap_node copy = *node;
    copy.inputs = graph->inputs;
    copy.outputs = graph->outputs;
    TAP_CHECK_ALLOC(tap_graph_add_node(graph, &copy, NULL));
    return NULL;
}

// A batched Scan is a Scan along the batch, of every input, around the Scan of one item.
tap_status tap_onnx_upgrade_bodies(tap_graph *graph, int64_t opset, tap_node *node) {
    if (!is_batched_scan(opset, node)) {
        return NULL;
    }
    tap_graph **body = TAP_NEW(graph->arena, tap_graph *, 1);
    tap_scan_params *params = TAP_NEW(graph->arena, tap_scan_params, 1);
    TAP_CHECK_ALLOC(body && params);
    *body = tap_graph_create(graph->arena);
    TAP_CHECK_ALLOC(*body);
    TAP_TRY(enclose(node, *body));
    params->num_scan_inputs = (int64_t)tap_node_own_input_count(node);
    node->params = params;
    node->bodies = body;
    return NULL;
}
