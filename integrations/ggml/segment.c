#include "segment.h"

#include "buffer.h"
#include "expr.h"

root *segment_find_root(const segment *s, const binding *b) {
    return tap_map_get(&s->roots, &b->root, sizeof b->root);
}

// NULL if memory runs out.
root *segment_root_of(segment *s, const binding *b) {
    return pool_record(&s->graph_builder.pool, &s->roots, &b->root, sizeof b->root, sizeof(root));
}

static const store *latest_store(const segment *s, const binding *b) {
    const root *r = segment_find_root(s, b);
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

static expr *read_memory(segment *s, const binding *b, int token_axis) {
    graph_builder *d = &s->graph_builder;
    tap_shape shape = b->shape;
    if (token_axis != NO_AXIS) {
        shape.dims[token_axis] = padded_size(shape.dims[token_axis]);
    }
    builder_note(d, buffer_lend_bytes(b->root));
    if (is_weight(b->root) && binding_is_dense(b) && token_axis == NO_AXIS) {
        return builder_borrowed(d, b->root->name, b->dtype, shape, binding_data(b));
    }
    root *r = segment_root_of(s, b);
    for (const load *l = r ? r->loads : NULL; l; l = l->next_of_root) {
        if (binding_equals(&l->source, b) &&
            memcmp(l->input->shape.dims, shape.dims, RANK * sizeof *shape.dims) == 0) {
            return l->input;
        }
    }
    expr *input = builder_input(d, b->root->name, b->dtype, shape);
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

expr *scatter_rows(expr *matrix, expr *indices, expr *rows) {
    const int64_t count = rows->shape.dims[ROWS];
    expr *outer = expr_expanded(expr_number(indices, 0), SHAPE(1, 1, count, 2));
    indices = expr_joined(outer, expr_reshaped(indices, SHAPE(1, 1, count, 1)), COLUMNS);
    return expr_like_first((node_spec){"ScatterND", {matrix, indices, rows}});
}

static expr *read_window(segment *s, const store *write, int64_t rows) {
    const binding *cache = &write->target;
    const bool is_padded = write->value.token_axis != NO_AXIS;
    expr *indices =
        read_memory(s, (binding[]){binding_of(write->indices)}, is_padded ? COLUMNS : NO_AXIS);
    expr *old = read_memory(s, (binding[]){binding_part(*cache, ROWS, 0, rows)}, NO_AXIS);
    expr *added = expr_cast(write->value.expr, cache->dtype);
    // Rows that belong past the window land just after it.
    indices = expr_cast(indices, TAP_INT64);
    indices = expr_binary("Min", indices, expr_number(indices, (double)rows));
    expr *room = expr_joined(old, expr_part(added, ROWS, 0, 1), ROWS);
    return expr_part(scatter_rows(room, indices, added), ROWS, 0, rows);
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
        return (operand){builder_input(&s->graph_builder, "", b->dtype, b->shape), NO_AXIS};
    }
    return view_apply(&v, write->kind == STORE_ROWS ? read_window(s, write, window_rows(write, b))
                                                    : write->value.expr);
}

expr *segment_read(segment *s, binding b, int token_axis) {
    const store *write = latest_store(s, &b);
    if (!write) {
        return read_memory(s, &b, token_axis);
    }
    const operand held = read_written(s, write, &b);
    expr *x = held.expr;
    if (held.token_axis != token_axis && held.token_axis != NO_AXIS) {
        x = expr_part(x, held.token_axis, 0, b.shape.dims[held.token_axis]);
    }
    if (token_axis != NO_AXIS) {
        x = expr_stretched(x, token_axis, padded_size(b.shape.dims[token_axis]), STRETCH_LAST);
    }
    return x;
}

expr *segment_read_floats(segment *s, binding b, int token_axis) {
    return expr_floats(segment_read(s, b, token_axis), b.type);
}
