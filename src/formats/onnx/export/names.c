#include "formats/onnx/export/names.h"

#include "ops/elementwise/cast.h"
#include "ops/op.h"

typedef struct scope {
    bool is_open; // its names are visible to the graph being named
} scope;

typedef struct entry {
    const tap_value *value;
    const char *name;
} entry;

static bool is_other_float(int64_t dtype) {
    return dtype == TAP_FLOAT16 || dtype == TAP_BFLOAT16 || dtype == TAP_FLOAT64;
}

static tap_status set_name(tap_names *names, const tap_value *value, const char *name) {
    entry *made = tap_arena_copy(names->arena, &(entry){value, name}, sizeof *made);
    TAP_CHECK_ALLOC(made && name);
    names->has_other_floats |= is_other_float(value->tensor.dtype);
    return tap_map_put(&names->by_value, names->arena, &made->value, sizeof made->value, made);
}

const char *tap_name_of(const tap_names *names, const tap_value *value) {
    const entry *found = tap_map_get(&names->by_value, &value, sizeof value);
    return found ? found->name : "";
}

static const char *with_suffix(tap_names *names, const char *name) {
    return tap_arena_format(names->arena, "%s_%zu", name, ++names->suffix);
}

static bool is_taken(const tap_names *names, const char *name) {
    return tap_map_get_name(&names->scopes, name) || tap_map_get_name(&names->constants, name);
}

static const char *claim(tap_names *names, tap_map *used, const char *wanted, bool is_value) {
    const char *name = wanted;
    while (name && (tap_map_get_name(used, name) || (is_value && is_taken(names, name)))) {
        name = with_suffix(names, wanted);
    }
    tap_status status = name ? tap_map_put_name(used, names->arena, name, used) : NULL;
    name = status ? NULL : name;
    tap_status_free(status);
    return name;
}

const char *tap_unused_name(tap_names *names, tap_map *used, const char *wanted) {
    return claim(names, used, wanted, true);
}

const char *tap_unused_node_name(tap_names *names, tap_map *used, const char *wanted) {
    return claim(names, used, wanted, false);
}

static tap_status name_variable(tap_names *names, scope *own, const tap_value *value) {
    const char *name = value->name;
    for (const scope *other; (other = tap_map_get_name(&names->scopes, name)) && other->is_open;) {
        name = with_suffix(names, value->name);
        TAP_CHECK_ALLOC(name);
    }
    TAP_TRY(tap_map_put_name(&names->scopes, names->arena, name, own));
    return set_name(names, value, name);
}

static tap_status name_outputs(tap_names *names, scope *own, const tap_node *node, bool is_main) {
    if (node->op == &tap_op_cast) {
        names->has_other_floats |= is_other_float(((const tap_cast_params *)node->params)->to);
    }
    for (size_t i = 0; i < node->output_count; i++) {
        const tap_value *value = node->outputs[i];
        if (is_main && value->is_copy) {
            TAP_TRY(set_name(names, value, value->name));
        } else if (value->uses || !value->is_helper || node->body_count ||
                   node->output_count == 1) {
            TAP_TRY(name_variable(names, own, value));
        }
    }
    return NULL;
}

static tap_status name_variables(tap_names *names, const tap_graph *graph, bool is_main) {
    scope *own = tap_arena_copy(names->arena, &(scope){true}, sizeof *own);
    TAP_CHECK_ALLOC(own);
    for (size_t i = 0; i < graph->input_count - graph->capture_count; i++) {
        TAP_TRY(name_variable(names, own, graph->inputs[i]));
    }
    TAP_EACH_NODE (node, graph) {
        TAP_TRY(name_outputs(names, own, node, is_main));
    }
    TAP_EACH_NODE (node, graph) {
        for (size_t b = 0; b < node->body_count; b++) {
            TAP_TRY(name_variables(names, node->bodies[b], false));
        }
    }
    own->is_open = false;
    return NULL;
}

static bool is_same_constant(const tap_tensor *a, const tap_tensor *b) {
    return a->data == b->data && a->dtype == b->dtype && tap_shape_equal(&a->shape, &b->shape);
}

// All constants go into the main graph, so that bodies which share one do not each get a copy.
static tap_status name_constant(tap_names *names, const tap_value *value) {
    const tap_value *known = tap_map_get_name(&names->constants, value->name);
    if (known && is_same_constant(&known->tensor, &value->tensor)) {
        return set_name(names, value, value->name);
    }
    const char *name = value->name;
    while (is_taken(names, name)) {
        name = with_suffix(names, value->name);
        TAP_CHECK_ALLOC(name);
    }
    TAP_TRY(tap_map_put_name(&names->constants, names->arena, name, (void *)value));
    return set_name(names, value, name);
}

static tap_status name_constants_and_captures(tap_names *names, const tap_graph *graph) {
    TAP_EACH_NODE (node, graph) {
        for (size_t i = 0; i < node->input_count; i++) {
            if (tap_is_constant(node->inputs[i]) && !*tap_name_of(names, node->inputs[i])) {
                TAP_TRY(name_constant(names, node->inputs[i]));
            }
        }
        size_t outer = tap_node_own_input_count(node);
        for (size_t b = 0; b < node->body_count; b++) {
            const tap_graph *body = node->bodies[b];
            for (size_t i = body->input_count - body->capture_count; i < body->input_count; i++) {
                TAP_TRY(
                    set_name(names, body->inputs[i], tap_name_of(names, node->inputs[outer++])));
            }
            TAP_TRY(name_constants_and_captures(names, body));
        }
    }
    return NULL;
}

tap_status tap_assign_names(tap_names *names, const tap_graph *graph) {
    TAP_TRY(name_variables(names, graph, true));
    return name_constants_and_captures(names, graph);
}
