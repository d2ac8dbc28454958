#include "formats/mnn/emitter.h"

#include "formats/onnx/import/scope.h"

tap_mnn_value *tap_mnn_fail(tap_mnn_emitter *e, tap_status failure) {
    if (e->status) {
        tap_status_free(failure);
    } else {
        e->status = failure;
    }
    e->placeholder = (tap_mnn_value){.value.tensor = {TAP_FLOAT32, .shape.rank = -1}};
    return &e->placeholder;
}

const char *tap_mnn_unique(tap_mnn_emitter *e, tap_map *used, const char *wanted) {
    size_t *suffix = wanted ? tap_map_get_name(used, wanted) : NULL;
    const char *name = wanted;
    while (name && suffix && tap_map_get_name(used, name)) {
        name = tap_arena_format(&e->arena, "%s_%zu", wanted, ++*suffix);
    }
    size_t *own = tap_arena_copy(&e->arena, &(size_t){1}, sizeof *own);
    tap_status status = name && own ? tap_map_put_name(used, &e->arena, name, own) : NULL;
    tap_status_free(status);
    return own && !status ? name : NULL;
}

tap_mnn_value *tap_mnn_variable(tap_mnn_emitter *e, tap_dtype dtype, const tap_shape *shape) {
    tap_mnn_value *x = TAP_NEW(&e->arena, tap_mnn_value, 1);
    if (!x) {
        return tap_mnn_fail(e, tap_out_of_memory());
    }
    x->value = (tap_value){tap_tensor_plain(dtype, shape), ""};
    return x;
}

tap_mnn_value *tap_mnn_constant(tap_mnn_emitter *e, const tap_tensor *tensor) {
    tap_mnn_value *x = tap_mnn_variable(e, tensor->dtype, &tensor->shape);
    if (e->status || !tensor->data) {
        return tap_mnn_fail(e, tap_out_of_memory());
    }
    x->value.tensor = *tensor;
    x->value.kind = TAP_VALUE_WEIGHT;
    return x;
}

static tap_status keep_attributes(tap_arena *arena, tap_mnn_attributes *attributes) {
    tap_attribute *kept = tap_arena_copy(arena, attributes->at, attributes->count * sizeof *kept);
    TAP_CHECK_ALLOC(kept);
    attributes->at = kept;
    for (size_t i = 0; i < attributes->count; i++) {
        tap_ints *ints = &kept[i].value.ints;
        if (kept[i].kind == TAP_ATTRIBUTE_INTS) {
            ints->at = tap_arena_copy(arena, ints->at, ints->count * sizeof *ints->at);
            TAP_CHECK_ALLOC(ints->at);
        }
    }
    return NULL;
}

static tap_status keep_values(tap_arena *arena, tap_mnn_values *values) {
    values->at = tap_arena_copy(arena, values->at, values->count * sizeof *values->at);
    TAP_CHECK_ALLOC(values->at);
    return NULL;
}

static tap_status add_node(tap_mnn_emitter *e, const tap_mnn_node *given, tap_mnn_values outputs) {
    tap_mnn_node *node = tap_arena_copy(&e->arena, given, sizeof *node);
    TAP_CHECK_ALLOC(node);
    node->outputs = outputs;
    while (node->inputs.count && !node->inputs.at[node->inputs.count - 1]) {
        node->inputs.count--;
    }
    TAP_TRY(keep_attributes(&e->arena, &node->attributes));
    TAP_TRY(keep_values(&e->arena, &node->inputs));
    TAP_TRY(keep_values(&e->arena, &node->outputs));
    if (!node->bodies.count && node->op != &tap_op_ep_context) {
        tap_arena_reset(&e->scratch);
        TAP_TRY(tap_mnn_infer(node, e->lasting, &e->scratch));
    }
    for (size_t i = 0; i < outputs.count; i++) {
        outputs.at[i]->producer = tap_mnn_known(outputs.at[i]) ? NULL : node;
    }
    return NULL;
}

void tap_mnn_add_node(tap_mnn_emitter *e, const tap_mnn_node *node, tap_mnn_value **outputs,
                      size_t output_count) {
    for (size_t i = 0; i < output_count; i++) {
        outputs[i] = tap_mnn_variable(e, TAP_FLOAT32, &(tap_shape){-1});
    }
    if (!e->status) {
        e->status = add_node(e, node, (tap_mnn_values){outputs, output_count});
    }
}

tap_mnn_value *tap_mnn_apply(tap_mnn_emitter *e, const tap_op *op, tap_mnn_attributes attributes,
                             tap_mnn_values inputs) {
    tap_mnn_value *y = NULL;
    tap_mnn_add_node(e, &(tap_mnn_node){op, attributes, inputs}, &y, 1);
    return y;
}

static bool has_name(const tap_mnn_value *x) {
    return *x->value.name;
}

// Names are given while writing, so they do not depend on the order in which a compiler evaluates
// an expression. A worker must arrive at the same ones.
static tap_status name_helper(tap_mnn_emitter *e, tap_mnn_value *x, const char *role) {
    if (has_name(x)) {
        return NULL;
    }
    const char *wanted = tap_arena_format(&e->arena, "%s/%s", (*e->source)->name, role);
    x->value.name = tap_mnn_unique(e, &e->names, wanted);
    TAP_CHECK_ALLOC(x->value.name);
    return tap_map_put_name(&e->translation.helpers, &e->arena, x->value.name, x);
}

static tap_status list_names(tap_arena *arena, tap_mnn_values values, tap_strings *names) {
    const char **list = TAP_NEW(arena, const char *, values.count);
    TAP_CHECK_ALLOC(list);
    for (size_t i = 0; i < values.count; i++) {
        list[i] = values.at[i] ? values.at[i]->value.name : "";
    }
    *names = (tap_strings){list, values.count};
    return NULL;
}

static tap_status write_node(tap_mnn_emitter *e, const tap_mnn_node *node) {
    for (size_t i = 0; i < node->outputs.count; i++) {
        TAP_TRY(name_helper(e, node->outputs.at[i], node->op->name));
        node->outputs.at[i]->is_written = true;
    }
    TAP_TRY(tap_count_nodes(1, &e->node_count));
    tap_node_recipe recipe = {node->op->name, .attributes = node->attributes.at,
                              node->attributes.count, node->op->domain,
                              node->outputs.at[0]->value.name};
    TAP_TRY(list_names(&e->arena, node->inputs, &recipe.inputs));
    TAP_TRY(list_names(&e->arena, node->outputs, &recipe.outputs));
    TAP_TRY(tap_map_put_name(&e->translation.origins, &e->arena, recipe.name, (void *)e->source));
    return tap_builder_add_parent(e->builder, &recipe, node->bodies);
}

// It recurses only through the nodes of one op, since those of earlier ones are written.
static tap_status write_value(tap_mnn_emitter *e, tap_mnn_value *x) {
    if (!x || x->is_written) {
        return NULL;
    }
    if (!x->producer) {
        x->is_written = true;
        TAP_TRY(name_helper(e, x, "constant"));
        return tap_builder_add_constant(e->main, x->value.name, &x->value.tensor);
    }
    for (size_t i = 0; i < x->producer->inputs.count; i++) {
        TAP_TRY(write_value(e, x->producer->inputs.at[i]));
    }
    return write_node(e, x->producer);
}

tap_status tap_mnn_write(tap_mnn_emitter *e, tap_mnn_value **values, const char *const *names,
                         size_t count, bool writes_constants) {
    for (size_t i = 0; i < count && !e->status; i++) {
        values[i] = has_name(values[i]) ? APPLY(e, identity, values[i]) : values[i];
        values[i]->value.name = names ? names[i] : "";
    }
    tap_status status = e->status;
    e->status = NULL;
    for (size_t i = 0; i < count && !status; i++) {
        status = values[i]->producer || writes_constants ? write_value(e, values[i]) : NULL;
    }
    return status;
}
