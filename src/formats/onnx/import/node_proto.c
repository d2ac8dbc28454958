#include <string.h>

#include "formats/onnx/fields.h"
#include "formats/onnx/import/proto.h"
#include "formats/protobuf/wire.h"
#include "ops/op.h"

// Only an empty Optional has one, and nothing needs it.
enum { ATTRIBUTE_OF_TYPE_PROTO = 13 };

const char *tap_onnx_domain(const char *spelling) {
    return strcmp(spelling, "ai.onnx") == 0 ? "" : spelling;
}

tap_status tap_read_opset(tap_arena *arena, tap_bytes message, uint32_t field, int64_t *opset) {
    for (tap_bytes entry; tap_wire_next(&message, field, &entry);) {
        const char *domain = tap_wire_string(entry, OPSET_DOMAIN, arena);
        TAP_CHECK_ALLOC(domain);
        const int64_t version = tap_wire_int(entry, OPSET_VERSION);
        if (!*tap_onnx_domain(domain)) {
            *opset = version;
        } else if (strcmp(domain, TAP_DOMAIN) == 0 && version > TAP_DOMAIN_VERSION) {
            return tap_fail(TAP_UNSUPPORTED,
                            "it uses version %lld of tensortap's own ops, and this is version %d; "
                            "upgrade tensortap",
                            (long long)version, TAP_DOMAIN_VERSION);
        }
    }
    return NULL;
}

static size_t without_empty_tail(const char *const *names, size_t count) {
    while (count && !*names[count - 1]) {
        count--;
    }
    return count;
}

// PyTorch writes a Python list of names: the model's, each nested module's, and last the op's.
static tap_status read_module(tap_arena *arena, tap_bytes message, const char **module) {
    for (tap_bytes entry; tap_wire_next(&message, NODE_METADATA, &entry);) {
        if (tap_wire_is(entry, ENTRY_KEY, "pkg.torch.onnx.name_scopes")) {
            const tap_bytes list = tap_wire_bytes(entry, ENTRY_VALUE);
            size_t quotes[4] = {0};
            size_t count = 0;
            for (size_t at = list.size; at-- > 0 && count < 4;) {
                quotes[count] = at;
                count += list.data[at] == '\'';
            }
            if (count == 4 && quotes[2] > quotes[3] + 1) {
                *module = tap_arena_string(arena, (const char *)list.data + quotes[3] + 1,
                                           quotes[2] - quotes[3] - 1);
                TAP_CHECK_ALLOC(*module);
            }
        }
    }
    return NULL;
}

tap_status tap_read_node_proto(tap_arena *arena, tap_bytes message, tap_node_proto *node) {
    TAP_TRY(tap_wire_check(message));
    *node = (tap_node_proto){
        .name = tap_wire_string(message, NODE_NAME, arena),
        .op = tap_wire_string(message, NODE_OP, arena),
        .domain = tap_wire_string(message, NODE_DOMAIN, arena),
        .overload = tap_wire_string(message, NODE_OVERLOAD, arena),
    };
    node->inputs = tap_wire_strings(message, NODE_INPUT, arena, &node->input_count);
    node->outputs = tap_wire_strings(message, NODE_OUTPUT, arena, &node->output_count);
    TAP_CHECK_ALLOC(node->name && node->op && node->domain && node->overload && node->inputs &&
                    node->outputs);
    node->domain = tap_onnx_domain(node->domain);
    node->input_count = without_empty_tail(node->inputs, node->input_count);
    node->output_count = without_empty_tail(node->outputs, node->output_count);
    return read_module(arena, message, &node->module);
}

const char *tap_node_proto_name(tap_arena *arena, const tap_node_proto *node, const char *path,
                                bool shares_name) {
    if (*node->name && !shares_name) {
        return tap_arena_format(arena, "%s%s", path, node->name);
    }
    size_t first = 0;
    while (first < node->output_count && !*node->outputs[first]) {
        first++;
    }
    return tap_arena_format(arena, "%s%s_%s", path, node->op,
                            node->output_count ? node->outputs[first] : "");
}

static tap_status read_tensor(tap_onnx_files *files, tap_bytes message, tap_attribute *attribute) {
    tap_tensor *tensor = TAP_NEW(&files->arena, tap_tensor, 1);
    TAP_CHECK_ALLOC(tensor);
    attribute->value.tensor = tensor;
    const char *unused_name = NULL;
    return tap_read_tensor_proto(files, tap_wire_bytes(message, ATTRIBUTE_TENSOR), &unused_name,
                                 tensor);
}

static tap_status read_value(tap_onnx_files *files, tap_bytes message, tap_attribute *attribute) {
    tap_arena *arena = &files->arena;
    void *list = NULL;
    size_t count = 0;
    switch ((uint64_t)tap_wire_int(message, ATTRIBUTE_TYPE) + 1) {
    case ATTRIBUTE_FLOAT:
        attribute->kind = TAP_ATTRIBUTE_FLOAT;
        attribute->value.real = tap_wire_float(message, ATTRIBUTE_FLOAT);
        return NULL;
    case ATTRIBUTE_INT:
        attribute->kind = TAP_ATTRIBUTE_INT;
        attribute->value.integer = tap_wire_int(message, ATTRIBUTE_INT);
        return NULL;
    case ATTRIBUTE_STRING:
        attribute->kind = TAP_ATTRIBUTE_STRING;
        attribute->value.string = tap_wire_string(message, ATTRIBUTE_STRING, arena);
        TAP_CHECK_ALLOC(attribute->value.string);
        return NULL;
    case ATTRIBUTE_TENSOR:
        attribute->kind = TAP_ATTRIBUTE_TENSOR;
        return read_tensor(files, message, attribute);
    case ATTRIBUTE_FLOATS:
        attribute->kind = TAP_ATTRIBUTE_FLOATS;
        TAP_TRY(tap_wire_numbers(message, ATTRIBUTE_FLOATS, sizeof(float), arena, &list, &count));
        attribute->value.floats = (tap_floats){list, count};
        return NULL;
    case ATTRIBUTE_INTS:
        attribute->kind = TAP_ATTRIBUTE_INTS;
        TAP_TRY(tap_wire_numbers(message, ATTRIBUTE_INTS, 0, arena, &list, &count));
        attribute->value.ints = (tap_ints){list, count};
        return NULL;
    case ATTRIBUTE_STRINGS:
        attribute->kind = TAP_ATTRIBUTE_STRINGS;
        list = tap_wire_strings(message, ATTRIBUTE_STRINGS, arena, &count);
        TAP_CHECK_ALLOC(list);
        attribute->value.strings = (tap_strings){list, count};
        return NULL;
    default:
        return tap_fail(TAP_UNSUPPORTED, "its type is not supported; use dense tensors or numbers");
    }
}

static bool is_body(tap_bytes attribute) {
    return tap_wire_int(attribute, ATTRIBUTE_TYPE) == ATTRIBUTE_GRAPH - 1;
}

// Reads an attribute's name and follows its reference, if it has one. A reference to an argument
// that was not given leaves `attribute` without data: it is as if absent.
static tap_status resolve(tap_arena *arena, const tap_arguments *arguments, tap_bytes *attribute,
                          const char **name) {
    TAP_TRY(tap_wire_check(*attribute));
    *name = tap_wire_string(*attribute, ATTRIBUTE_NAME, arena);
    TAP_CHECK_ALLOC(*name);
    const tap_bytes reference = tap_wire_bytes(*attribute, ATTRIBUTE_REFERENCE);
    if (reference.size) {
        TAP_REQUIRE(arguments, "attribute '%s' is a reference, which only a function may hold",
                    *name);
        const tap_bytes *given = tap_map_get(&arguments->by_name, reference.data, reference.size);
        *attribute = given ? *given : (tap_bytes){0};
    }
    return NULL;
}

tap_status tap_read_attribute_protos(tap_onnx_files *files, tap_bytes message,
                                     const tap_arguments *arguments, tap_node_proto *node) {
    for (tap_bytes proto; tap_wire_next(&message, NODE_ATTRIBUTE, &proto);) {
        tap_attribute attribute = {0};
        TAP_TRY(resolve(&files->arena, arguments, &proto, &attribute.name));
        if (is_body(proto)) {
            const tap_body_proto body = {attribute.name, tap_wire_bytes(proto, ATTRIBUTE_GRAPH)};
            TAP_APPEND(&files->arena, node->bodies, node->body_count, body);
        } else if (proto.data && tap_wire_int(proto, ATTRIBUTE_TYPE) != ATTRIBUTE_OF_TYPE_PROTO) {
            TAP_TRY_IN(read_value(files, proto, &attribute), "attribute '%s'", attribute.name);
            TAP_APPEND(&files->arena, node->attributes, node->attribute_count, attribute);
        }
    }
    return NULL;
}

tap_bytes tap_find_attribute(tap_bytes node, const char *name) {
    for (tap_bytes attribute; tap_wire_next(&node, NODE_ATTRIBUTE, &attribute);) {
        if (tap_wire_is(attribute, ATTRIBUTE_NAME, name)) {
            return attribute;
        }
    }
    return (tap_bytes){0};
}

bool tap_next_body(tap_bytes *rest, tap_bytes *graph) {
    for (tap_bytes attribute; tap_wire_next(rest, NODE_ATTRIBUTE, &attribute);) {
        if (is_body(attribute)) {
            *graph = tap_wire_bytes(attribute, ATTRIBUTE_GRAPH);
            return true;
        }
    }
    return false;
}

tap_status tap_add_argument(tap_arena *arena, tap_bytes attribute, const tap_arguments *outer,
                            tap_arguments *arguments) {
    const char *name = NULL;
    TAP_TRY(resolve(arena, outer, &attribute, &name));
    if (!attribute.data) {
        return NULL;
    }
    // Its names would have to be looked up around the caller, not where it is used.
    if (is_body(attribute)) {
        return tap_fail(TAP_UNSUPPORTED,
                        "attribute '%s' passes a graph to a function; inline the function first",
                        name);
    }
    tap_bytes *kept = tap_arena_copy(arena, &attribute, sizeof attribute);
    TAP_CHECK_ALLOC(kept);
    return tap_map_put_name(&arguments->by_name, arena, name, kept);
}

tap_status tap_add_arguments(tap_arena *arena, tap_bytes message, const tap_arguments *outer,
                             tap_arguments *arguments) {
    for (tap_bytes attribute; tap_wire_next(&message, NODE_ATTRIBUTE, &attribute);) {
        TAP_TRY(tap_add_argument(arena, attribute, outer, arguments));
    }
    return NULL;
}
