#include "graph_builder.h"

#include <stdio.h>

#include "os/stdio.h"

enum { OPSET = 24 };

void builder_release(graph_builder *d) {
    pool_release(&d->pool);
    tap_status_free(d->status);
    free(d->key);
}

void builder_note(graph_builder *d, tap_status status) {
    if (d->status) {
        tap_status_free(status);
    } else {
        d->status = status;
    }
}

// All that decides an expression's values, but for a constant's elements.
typedef struct signature {
    int64_t words[3 + TAP_MAX_RANK + 3 + MOST_INPUTS + MOST_ATTRIBUTES * (2 + TAP_MAX_RANK)];
    size_t count;
} signature;

static void sign(signature *s, int64_t word) {
    s->words[s->count++] = word;
}

static void sign_attribute(signature *s, const tap_attribute *attribute) {
    int32_t bits = 0;
    sign(s, (intptr_t)attribute->name);
    switch (attribute->kind) {
    case TAP_ATTRIBUTE_FLOAT:
        memcpy(&bits, &attribute->value.real, sizeof bits);
        sign(s, bits);
        break;
    case TAP_ATTRIBUTE_STRING:
        sign(s, (intptr_t)attribute->value.string);
        break;
    case TAP_ATTRIBUTE_INTS:
        sign(s, (int64_t)attribute->value.ints.count);
        for (size_t i = 0; i < attribute->value.ints.count; i++) {
            sign(s, attribute->value.ints.at[i]);
        }
        break;
    default:
        sign(s, attribute->value.integer);
    }
}

// `identity` tells apart expressions that are otherwise alike.
static signature signature_of(const expr *t, int64_t identity) {
    signature s = {{t->kind, t->dtype, t->shape.rank}, 3};
    for (int axis = 0; axis < t->shape.rank; axis++) {
        sign(&s, t->shape.dims[axis]);
    }
    sign(&s, identity);
    sign(&s, (intptr_t)t->node_spec.op);
    for (size_t i = 0; i < MOST_INPUTS && t->node_spec.inputs[i]; i++) {
        sign(&s, t->node_spec.inputs[i]->number);
    }
    for (size_t i = 0; i < MOST_ATTRIBUTES && t->node_spec.attributes[i].name; i++) {
        sign_attribute(&s, &t->node_spec.attributes[i]);
    }
    return s;
}

static int64_t next_number(const graph_builder *d) {
    return d->last ? d->last->number + 1 : 0;
}

static void keep_lists(pool *p, node_spec *node) {
    for (tap_attribute *a = node->attributes; a < node->attributes + MOST_ATTRIBUTES; a++) {
        if (a->kind == TAP_ATTRIBUTE_INTS) {
            a->value.ints.at =
                pool_copy(p, a->value.ints.at, a->value.ints.count * sizeof(int64_t));
        }
    }
}

// Gives an equal expression instead, if there is one. `bytes` is the size of a constant's data.
static expr *add(expr wanted, int64_t identity, size_t bytes) {
    graph_builder *d = wanted.graph_builder;
    const signature s = signature_of(&wanted, identity);
    const size_t signed_bytes = s.count * sizeof *s.words;
    char *key = pool_take(&d->pool, signed_bytes + bytes);
    expr *made = NULL;
    if (key) {
        memcpy(key, s.words, signed_bytes);
        wanted.data = bytes ? memcpy(key + signed_bytes, wanted.data, bytes) : wanted.data;
        made = pool_record(&d->pool, &d->exprs, key, signed_bytes + bytes, sizeof *made);
    }
    if (!made) {
        d->spare = (expr){d, EXPR_INPUT, wanted.dtype, wanted.shape};
        return &d->spare;
    }
    if (!made->graph_builder) {
        *made = wanted;
        keep_lists(&d->pool, &made->node_spec);
        made->key = key;
        made->key_size = signed_bytes + bytes;
        made->number = next_number(d);
        made->previous = d->last;
        *(d->last ? &d->last->next : &d->first) = made;
        d->last = made;
    }
    return made;
}

expr *builder_input(graph_builder *d, const char *name, tap_dtype dtype, tap_shape shape) {
    return add((expr){d, EXPR_INPUT, dtype, shape, .stem = name}, next_number(d), 0);
}

expr *builder_borrowed(graph_builder *d, const char *name, tap_dtype dtype, tap_shape shape,
                       const void *data) {
    return add((expr){d, EXPR_BORROWED, dtype, shape, .data = data, .stem = name}, (intptr_t)data,
               0);
}

expr *builder_constant(graph_builder *d, tap_dtype dtype, tap_shape shape, const void *data) {
    size_t bytes = dtype == TAP_INT64 ? sizeof(int64_t) : sizeof(float);
    for (int axis = 0; axis < shape.rank; axis++) {
        bytes *= (size_t)shape.dims[axis];
    }
    return add((expr){d, EXPR_CONSTANT, dtype, shape, .data = data, .stem = d->subject,
                      .role = "constant"},
               0, bytes);
}

static expr *add_node(node_spec node, tap_dtype dtype, tap_shape shape, int64_t identity) {
    graph_builder *d = node.inputs[0]->graph_builder;
    return add((expr){d, EXPR_RESULT, dtype, shape, .node_spec = node, .stem = d->subject,
                      .role = node.op},
               identity, 0);
}

expr *builder_node(node_spec node, tap_dtype dtype, tap_shape shape) {
    return add_node(node, dtype, shape, 0);
}

expr *builder_second(expr *first) {
    first->second = add((expr){first->graph_builder, EXPR_SECOND_RESULT, first->dtype, first->shape,
                               .node_spec.inputs = {first}, .stem = first->stem, .role = "second"},
                        0, 0);
    return first->second;
}

expr *builder_result(expr *value) {
    graph_builder *d = value->graph_builder;
    if (value != d->last || value->kind != EXPR_RESULT || value->stem != d->subject) {
        value =
            add_node((node_spec){"Identity", {value}}, value->dtype, value->shape, next_number(d));
    }
    value->role = NULL;
    return value;
}

void builder_output(expr *result) {
    result->is_output = result->is_needed = true;
}

static void mark_needed(const graph_builder *d) {
    for (const expr *t = d->last; t; t = t->previous) {
        for (size_t i = 0; t->is_needed && i < MOST_INPUTS && t->node_spec.inputs[i]; i++) {
            t->node_spec.inputs[i]->is_needed = true;
        }
    }
}

// ggml's names need not be unique, so a repeat gets "#2" and so on.
static const char *choose_name(graph_builder *d, const expr *t) {
    char name[GGML_MAX_NAME + 64];
    const size_t length =
        (size_t)snprintf(name, sizeof name, "%s%s%s", *t->stem ? t->stem : "tensor",
                         t->role ? "/" : "", t->role ? t->role : "");
    size_t *repeats = pool_record(&d->pool, &d->names, name, length, sizeof *repeats);
    size_t *uses = repeats;
    while (uses && *uses) {
        snprintf(name + length, sizeof name - length, "#%zu", ++*repeats);
        uses = pool_record(&d->pool, &d->names, name, strlen(name), sizeof *uses);
    }
    if (uses) {
        *uses = 1;
    }
    return pool_copy(&d->pool, name, strlen(name) + 1);
}

tap_status builder_finish(graph_builder *d) {
    mark_needed(d);
    FILE *key = tap_open_text_stream(&d->key, &d->key_size);
    for (expr *t = d->first; key && t && !d->pool.is_exhausted; t = t->next) {
        t->name = t->is_needed ? choose_name(d, t) : NULL;
        if (t->name) {
            const int64_t head[] = {t->number, t->is_output, (int64_t)t->key_size};
            fwrite(head, sizeof head, 1, key);
            fwrite(t->key, t->key_size, 1, key);
            fwrite(t->name, strlen(t->name) + 1, 1, key);
        }
    }
    const bool is_written = key && !ferror(key);
    if (!key || fclose(key) != 0 || !is_written || d->pool.is_exhausted) {
        builder_note(d, tap_out_of_memory());
    }
    tap_status status = d->status;
    d->status = NULL;
    return status;
}

bool builder_has(const graph_builder *d, const char *name) {
    return tap_map_get(&d->names, name, strlen(name));
}

static tap_status build_constant(const expr *t, tap_builder *builder) {
    tap_tensor *tensor = NULL;
    TAP_TRY(tap_tensor_wrap(t->dtype, &t->shape, NULL, (void *)t->data, &tensor));
    tap_status status = t->kind == EXPR_BORROWED
                            ? tap_builder_add_constant(builder, t->name, tensor)
                            : tap_builder_copy_constant(builder, t->name, tensor);
    tap_tensor_free(tensor);
    return status;
}

static tap_status build_node(const expr *t, tap_builder *builder) {
    const node_spec *r = &t->node_spec;
    const char *inputs[MOST_INPUTS];
    const char *outputs[] = {t->name, t->second && t->second->name ? t->second->name : ""};
    tap_node_recipe node = {
        r->op,          {inputs}, {outputs, t->second ? 2 : 1}, r->attributes, .domain = r->domain,
        .name = t->name};
    for (; node.inputs.count < MOST_INPUTS && r->inputs[node.inputs.count]; node.inputs.count++) {
        inputs[node.inputs.count] = r->inputs[node.inputs.count]->name;
    }
    while (node.attribute_count < MOST_ATTRIBUTES && r->attributes[node.attribute_count].name) {
        node.attribute_count++;
    }
    return tap_builder_add_node(builder, &node);
}

static tap_status build_expr(const expr *t, tap_builder *builder) {
    const tap_port port = {t->name, t->dtype, t->shape};
    if (t->kind == EXPR_INPUT) {
        TAP_TRY(tap_builder_add_input(builder, &port));
    } else if (t->kind == EXPR_BORROWED || t->kind == EXPR_CONSTANT) {
        TAP_TRY(build_constant(t, builder));
    } else if (t->kind == EXPR_RESULT) {
        TAP_TRY(build_node(t, builder));
    }
    return t->is_output ? tap_builder_add_output(builder, &port) : NULL;
}

tap_status builder_export(const graph_builder *d, tap_builder **builder) {
    TAP_TRY(tap_builder_create(OPSET, builder));
    tap_status status = NULL;
    for (const expr *t = d->first; t && !status; t = t->next) {
        status = t->name ? build_expr(t, *builder) : NULL;
    }
    if (status) {
        tap_builder_free(*builder);
        *builder = NULL;
    }
    return status;
}
