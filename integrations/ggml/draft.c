#include "draft.h"

#include <stdio.h>

#include "os/stdio.h"

enum { OPSET = 24 };

void draft_release(draft *d) {
    pool_release(&d->pool);
    tap_status_free(d->status);
    free(d->key);
}

void draft_note(draft *d, tap_status status) {
    if (d->status) {
        tap_status_free(status);
    } else {
        d->status = status;
    }
}

// All that decides a term's values, but for a constant's elements.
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

// `identity` tells apart terms that are otherwise alike.
static signature signature_of(const term *t, int64_t identity) {
    signature s = {{t->kind, t->dtype, t->shape.rank}, 3};
    for (int axis = 0; axis < t->shape.rank; axis++) {
        sign(&s, t->shape.dims[axis]);
    }
    sign(&s, identity);
    sign(&s, (intptr_t)t->recipe.op);
    for (size_t i = 0; i < MOST_INPUTS && t->recipe.inputs[i]; i++) {
        sign(&s, t->recipe.inputs[i]->number);
    }
    for (size_t i = 0; i < MOST_ATTRIBUTES && t->recipe.attributes[i].name; i++) {
        sign_attribute(&s, &t->recipe.attributes[i]);
    }
    return s;
}

static int64_t next_number(const draft *d) {
    return d->last ? d->last->number + 1 : 0;
}

static void keep_lists(pool *p, recipe *node) {
    for (tap_attribute *a = node->attributes; a < node->attributes + MOST_ATTRIBUTES; a++) {
        if (a->kind == TAP_ATTRIBUTE_INTS) {
            a->value.ints.at =
                pool_copy(p, a->value.ints.at, a->value.ints.count * sizeof(int64_t));
        }
    }
}

// Gives an equal term instead, if there is one. `bytes` is the size of a constant's data.
static term *add(term wanted, int64_t identity, size_t bytes) {
    draft *d = wanted.draft;
    const signature s = signature_of(&wanted, identity);
    const size_t signed_bytes = s.count * sizeof *s.words;
    char *key = pool_take(&d->pool, signed_bytes + bytes);
    term *made = NULL;
    if (key) {
        memcpy(key, s.words, signed_bytes);
        wanted.data = bytes ? memcpy(key + signed_bytes, wanted.data, bytes) : wanted.data;
        made = pool_record(&d->pool, &d->terms, key, signed_bytes + bytes, sizeof *made);
    }
    if (!made) {
        d->spare = (term){d, TERM_INPUT, wanted.dtype, wanted.shape};
        return &d->spare;
    }
    if (!made->draft) {
        *made = wanted;
        keep_lists(&d->pool, &made->recipe);
        made->key = key;
        made->key_size = signed_bytes + bytes;
        made->number = next_number(d);
        made->previous = d->last;
        *(d->last ? &d->last->next : &d->first) = made;
        d->last = made;
    }
    return made;
}

term *draft_input(draft *d, const char *name, tap_dtype dtype, tap_shape shape) {
    return add((term){d, TERM_INPUT, dtype, shape, .stem = name}, next_number(d), 0);
}

term *draft_lent(draft *d, const char *name, tap_dtype dtype, tap_shape shape, const void *data) {
    return add((term){d, TERM_LENT, dtype, shape, .data = data, .stem = name}, (intptr_t)data, 0);
}

term *draft_constant(draft *d, tap_dtype dtype, tap_shape shape, const void *data) {
    size_t bytes = dtype == TAP_INT64 ? sizeof(int64_t) : sizeof(float);
    for (int axis = 0; axis < shape.rank; axis++) {
        bytes *= (size_t)shape.dims[axis];
    }
    return add((term){d, TERM_CONSTANT, dtype, shape, .data = data, .stem = d->subject,
                      .role = "constant"},
               0, bytes);
}

static term *add_node(recipe node, tap_dtype dtype, tap_shape shape, int64_t identity) {
    draft *d = node.inputs[0]->draft;
    return add(
        (term){d, TERM_RESULT, dtype, shape, .recipe = node, .stem = d->subject, .role = node.op},
        identity, 0);
}

term *draft_node(recipe node, tap_dtype dtype, tap_shape shape) {
    return add_node(node, dtype, shape, 0);
}

term *draft_second(term *first) {
    first->second = add((term){first->draft, TERM_SECOND_RESULT, first->dtype, first->shape,
                               .recipe.inputs = {first}, .stem = first->stem, .role = "second"},
                        0, 0);
    return first->second;
}

term *draft_result(term *value) {
    draft *d = value->draft;
    if (value != d->last || value->kind != TERM_RESULT || value->stem != d->subject) {
        value = add_node((recipe){"Identity", {value}}, value->dtype, value->shape, next_number(d));
    }
    value->role = NULL;
    return value;
}

void draft_output(term *result) {
    result->is_output = result->is_needed = true;
}

static void mark_needed(const draft *d) {
    for (const term *t = d->last; t; t = t->previous) {
        for (size_t i = 0; t->is_needed && i < MOST_INPUTS && t->recipe.inputs[i]; i++) {
            t->recipe.inputs[i]->is_needed = true;
        }
    }
}

// ggml's names need not be unique, so a repeat gets "#2" and so on.
static const char *choose_name(draft *d, const term *t) {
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

tap_status draft_finish(draft *d) {
    mark_needed(d);
    FILE *key = tap_open_text_stream(&d->key, &d->key_size);
    for (term *t = d->first; key && t && !d->pool.is_exhausted; t = t->next) {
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
        draft_note(d, tap_out_of_memory());
    }
    tap_status status = d->status;
    d->status = NULL;
    return status;
}

bool draft_has(const draft *d, const char *name) {
    return tap_map_get(&d->names, name, strlen(name));
}

static tap_status build_constant(const term *t, tap_builder *builder) {
    tap_tensor *tensor = NULL;
    TAP_TRY(tap_tensor_wrap(t->dtype, &t->shape, NULL, (void *)t->data, &tensor));
    tap_status status = t->kind == TERM_LENT ? tap_builder_add_constant(builder, t->name, tensor)
                                             : tap_builder_copy_constant(builder, t->name, tensor);
    tap_tensor_free(tensor);
    return status;
}

static tap_status build_node(const term *t, tap_builder *builder) {
    const recipe *r = &t->recipe;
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

static tap_status build_term(const term *t, tap_builder *builder) {
    const tap_port port = {t->name, t->dtype, t->shape};
    if (t->kind == TERM_INPUT) {
        TAP_TRY(tap_builder_add_input(builder, &port));
    } else if (t->kind == TERM_LENT || t->kind == TERM_CONSTANT) {
        TAP_TRY(build_constant(t, builder));
    } else if (t->kind == TERM_RESULT) {
        TAP_TRY(build_node(t, builder));
    }
    return t->is_output ? tap_builder_add_output(builder, &port) : NULL;
}

tap_status draft_build(const draft *d, tap_builder **builder) {
    TAP_TRY(tap_builder_create(OPSET, builder));
    tap_status status = NULL;
    for (const term *t = d->first; t && !status; t = t->next) {
        status = t->name ? build_term(t, *builder) : NULL;
    }
    if (status) {
        tap_builder_free(*builder);
        *builder = NULL;
    }
    return status;
}
