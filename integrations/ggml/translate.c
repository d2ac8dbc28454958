#include "translate.h"

#include "buffer.h"
#include "rules/rule.h"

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
    s->graph_builder.subject = node->name;
    store write = r->translate(s, node);
    if (s->is_blocked) {
        return NULL;
    }
    write.target = binding_of(node);
    if (write.kind != STORE_ROWS) {
        write.value.expr = expr_cast(write.value.expr, write.target.dtype);
    }
    write.value.expr = builder_result(write.value.expr);
    root *owner = segment_root_of(s, &write.target);
    **end = pool_copy(&s->graph_builder.pool, &write, sizeof write);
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
    root *r = segment_find_root(s, (binding[]){binding_of(tensor)});
    if (r) {
        r->escapes = true;
    }
}

// Outside the buffers in which ggml reuses memory, a program may read any tensor afterwards.
static bool may_be_read(const struct ggml_tensor *node) {
    return (node->flags & GGML_TENSOR_FLAG_OUTPUT) || !node->buffer ||
           node->buffer->usage != GGML_BACKEND_BUFFER_USAGE_COMPUTE;
}

// Marks the roots that may be read after the segment.
static void find_escapes(segment *s, const struct ggml_cgraph *graph) {
    tap_map uses = {0};
    for (int i = s->end; i-- > s->first;) {
        const struct ggml_tensor *node = graph->nodes[i];
        const int *counted = tap_map_get(&uses, &node, sizeof node);
        const int own = node->src[1] == node; // as in a cast
        if (!counted || may_be_read(node) || !graph->use_counts ||
            *counted + own != ggml_node_get_use_count(graph, i)) {
            let_escape(s, node);
        }
        for (size_t k = 0; k < GGML_MAX_SRC; k++) {
            const struct ggml_tensor *source = node->src[k];
            int *count = source ? pool_record(&s->graph_builder.pool, &uses, &source, sizeof source,
                                              sizeof *count)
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
        const root *r = segment_find_root(s, &(*link)->target);
        if (r->escapes || !r->is_made_here) {
            builder_output((*link)->value.expr);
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
    return builder_finish(&s->graph_builder);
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
        builder_release(&s->graph_builder);
        free(s);
    }
}
