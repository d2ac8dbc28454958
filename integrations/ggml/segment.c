#include "segment.h"

#include "buffer.h"
#include "rules/rule.h"

typedef struct root {
    store *latest;
    load *loads;
    bool is_made_here;
    bool escapes;
} root;

static root *find_root(const segment *s, const binding *b) {
    return tap_map_get(&s->roots, &b->root, sizeof b->root);
}

// NULL if memory runs out.
static root *root_of(segment *s, const binding *b) {
    return pool_record(&s->draft.pool, &s->roots, &b->root, sizeof b->root, sizeof(root));
}

static const store *latest_store(const segment *s, const binding *b) {
    const root *r = find_root(s, b);
    return r ? r->latest : NULL;
}

bool segment_has_written(const segment *s, binding b) {
    return latest_store(s, &b);
}

// Preparing a graph for the NPU is slow, so prompts of many lengths share one. Padding repeats the
// last token, which is harmless even where that is written to a cache.
static int64_t padded_size(int64_t tokens) {
    int64_t size = 1;
    while (size < tokens) {
        size *= size == 1 ? 8 : size < 128 ? 4 : 2;
    }
    return size;
}

static term *read_memory(segment *s, const binding *b, int token_axis) {
    draft *d = &s->draft;
    tap_shape shape = b->shape;
    if (token_axis != NO_AXIS) {
        shape.dims[token_axis] = padded_size(shape.dims[token_axis]);
    }
    draft_note(d, buffer_lend_bytes(b->root));
    if (is_weight(b->root) && binding_is_dense(b) && token_axis == NO_AXIS) {
        return draft_lent(d, b->root->name, b->dtype, shape, binding_data(b));
    }
    root *r = root_of(s, b);
    for (const load *l = r ? r->loads : NULL; l; l = l->next_of_root) {
        if (binding_equals(&l->source, b) &&
            memcmp(l->input->shape.dims, shape.dims, RANK * sizeof *shape.dims) == 0) {
            return l->input;
        }
    }
    term *input = draft_input(d, b->root->name, b->dtype, shape);
    load *added = r ? pool_take(&d->pool, sizeof *added) : NULL;
    if (added) {
        *added = (load){*b, input, s->loads, r->loads};
        s->loads = r->loads = added;
    }
    return input;
}

// The NPU cannot write to ggml's cache, so that is done afterwards. Meanwhile it makes the same
// change to its own copy of the rows that are read, of which there are as many as this returns.
static int64_t window_rows(const store *write, const binding *b) {
    const binding *cache = &write->target;
    const int64_t width = cache->shape.dims[COLUMNS];
    const int64_t rows = (binding_end(b) - cache->offset + width - 1) / width;
    const bool is_possible = write->indices && !write->follows_another && is_real_matrix(cache) &&
                             width > 1 && rows > 0 && rows <= cache->shape.dims[ROWS];
    return is_possible ? rows : 0;
}

static term *read_window(segment *s, const store *write, int64_t rows) {
    const binding *cache = &write->target;
    const bool is_padded = write->value.token_axis != NO_AXIS;
    term *indices =
        read_memory(s, (binding[]){binding_of(write->indices)}, is_padded ? COLUMNS : NO_AXIS);
    term *old = read_memory(s, (binding[]){binding_part(*cache, ROWS, 0, rows)}, NO_AXIS);
    term *added = term_cast(write->value.term, cache->dtype);
    // Rows that belong past the window land just after it.
    indices = term_cast(indices, TAP_INT64);
    indices = term_binary("Min", indices, term_number(indices, (double)rows));
    term *room = term_joined(old, term_part(added, ROWS, 0, 1), ROWS);
    return term_part(scatter_rows(room, indices, added), ROWS, 0, rows);
}

static bool is_whole_value(const store *write, const binding *b) {
    return write->kind != STORE_ROWS && binding_equals(&write->target, b);
}

static bool plan_read(const store *write, const binding *b, view *v) {
    if (write->kind != STORE_ROWS) {
        return view_plan(&write->target, write->value.token_axis, b, v);
    }
    const int64_t rows = window_rows(write, b);
    const binding window = binding_part(write->target, ROWS, 0, rows);
    return rows && view_plan(&window, NO_AXIS, b, v);
}

int segment_token_axis(const segment *s, binding b, unsigned axes) {
    const store *write = latest_store(s, &b);
    int axis = NO_AXIS;
    view v;
    if (!write) {
        const bool is_activation = is_real_matrix(&b) && !is_weight(b.root);
        axis = is_activation && b.shape.dims[ROWS] == s->tokens ? ROWS : NO_AXIS;
    } else if (is_whole_value(write, &b)) {
        axis = write->value.token_axis;
    } else if (plan_read(write, &b, &v)) {
        axis = v.token_axis;
    }
    return axis != NO_AXIS && (axes & AXIS(axis)) ? axis : NO_AXIS;
}

static operand read_written(segment *s, const store *write, const binding *b) {
    view v;
    if (is_whole_value(write, b)) {
        return write->value;
    }
    if (!plan_read(write, b, &v)) {
        s->is_blocked = true;
        return (operand){draft_input(&s->draft, "", b->dtype, b->shape), NO_AXIS};
    }
    return view_apply(&v, write->kind == STORE_ROWS ? read_window(s, write, window_rows(write, b))
                                                    : write->value.term);
}

term *segment_read(segment *s, binding b, int token_axis) {
    const store *write = latest_store(s, &b);
    if (!write) {
        return read_memory(s, &b, token_axis);
    }
    const operand held = read_written(s, write, &b);
    term *x = held.term;
    if (held.token_axis != token_axis && held.token_axis != NO_AXIS) {
        x = term_part(x, held.token_axis, 0, b.shape.dims[held.token_axis]);
    }
    if (token_axis != NO_AXIS) {
        x = term_stretched(x, token_axis, padded_size(b.shape.dims[token_axis]), STRETCH_LAST);
    }
    return x;
}

term *segment_read_reals(segment *s, binding b, int token_axis) {
    return term_reals(segment_read(s, b, token_axis), b.type);
}

static bool has_work(const struct ggml_tensor *node) {
    const bool sets_nothing = node->op == GGML_OP_SET_ROWS && ggml_is_empty(node->src[0]);
    return (node->flags & GGML_TENSOR_FLAG_COMPUTE) && !ggml_op_is_empty(node->op) &&
           !ggml_is_empty(node) && !sets_nothing;
}

// A model's tokens are the rows that its first matrix of weights multiplies.
static int64_t count_tokens(const struct ggml_cgraph *graph, int first) {
    for (int i = first; i < graph->n_nodes; i++) {
        const struct ggml_tensor *node = graph->nodes[i];
        if (node->op == GGML_OP_MUL_MAT && is_tileable(node->src[0])) {
            return node->ne[1] > 1 ? node->ne[1] : 0;
        }
    }
    return 0;
}

// Adds nothing if the node is blocked.
static tap_status add_node(segment *s, const struct ggml_tensor *node, store ***end) {
    const rule *r = rule_for(node);
    if (!r) {
        return tap_fail(TAP_UNSUPPORTED, "node '%s' (%s) is one that supports_op refuses",
                        node->name, ggml_op_desc(node));
    }
    s->draft.subject = node->name;
    store write = r->translate(s, node);
    if (s->is_blocked) {
        return NULL;
    }
    write.target = binding_of(node);
    if (write.kind != STORE_ROWS) {
        write.value.term = term_cast(write.value.term, write.target.dtype);
    }
    write.value.term = draft_result(write.value.term);
    root *owner = root_of(s, &write.target);
    **end = pool_copy(&s->draft.pool, &write, sizeof write);
    if (!owner || !**end) {
        return tap_out_of_memory();
    }
    (**end)->follows_another = owner->latest;
    owner->latest = **end;
    owner->is_made_here |= !node->view_src;
    *end = &owner->latest->next;
    return NULL;
}

static void let_escape(segment *s, const struct ggml_tensor *tensor) {
    root *r = find_root(s, (binding[]){binding_of(tensor)});
    if (r) {
        r->escapes = true;
    }
}

// Marks the roots that may be read after the segment.
static void find_escapes(segment *s, const struct ggml_cgraph *graph) {
    table uses = {0};
    for (int i = s->end; i-- > s->first;) {
        const struct ggml_tensor *node = graph->nodes[i];
        const int *counted = tap_map_get(&uses, &node, sizeof node);
        const int own = node->src[1] == node; // as in a cast
        if (!counted || (node->flags & GGML_TENSOR_FLAG_OUTPUT) || !graph->use_counts ||
            *counted + own != ggml_node_get_use_count(graph, i)) {
            let_escape(s, node);
        }
        for (size_t k = 0; k < GGML_MAX_SRC; k++) {
            const struct ggml_tensor *source = node->src[k];
            int *count =
                source ? pool_record(&s->draft.pool, &uses, &source, sizeof source, sizeof *count)
                       : NULL;
            if (count) {
                ++*count;
            }
            // A callback that stops a graph at a node, as llama-imatrix does, reads its sources.
            if (source && i == graph->n_nodes - 1 && !graph->size && !graph->uid) {
                let_escape(s, source);
            }
        }
    }
}

static void keep_needed_stores(segment *s) {
    for (store **link = &s->stores; *link;) {
        const root *r = find_root(s, &(*link)->target);
        if (r->escapes || !r->is_made_here) {
            draft_output((*link)->value.term);
            link = &(*link)->next;
        } else {
            *link = (*link)->next;
        }
    }
}

static tap_status fill(segment *s, const struct ggml_cgraph *graph) {
    s->tokens = s->is_npu ? count_tokens(graph, s->first) : 0;
    store **end = &s->stores;
    for (s->end = s->first; s->end < graph->n_nodes; s->end++) {
        TAP_TRY(has_work(graph->nodes[s->end]) ? add_node(s, graph->nodes[s->end], &end) : NULL);
        if (s->is_blocked) {
            break;
        }
    }
    find_escapes(s, graph);
    keep_needed_stores(s);
    return draft_finish(&s->draft);
}

tap_status segment_create(const struct ggml_cgraph *graph, int first, bool is_npu, segment **made) {
    segment *s = calloc(1, sizeof *s);
    if (!s) {
        return tap_out_of_memory();
    }
    s->first = first;
    s->is_npu = is_npu;
    tap_status status = fill(s, graph);
    if (status) {
        segment_free(s);
        return status;
    }
    *made = s;
    return NULL;
}

void segment_free(segment *s) {
    if (s) {
        draft_release(&s->draft);
        free(s);
    }
}
