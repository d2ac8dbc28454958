// Exporters spell out the same shape arithmetic again for every use. This keeps one copy of each
// computation that starts from shapes and small constants, which makes every plan quicker to make.

#include <string.h>

#include "base/map.h"
#include "passes/passes.h"

enum {
    LARGEST_CONSTANT_BYTES = 64,
    // A node lists the source nodes that it stands for, and growing that list is quadratic.
    MOST_COPIES = 64,
};

typedef struct sharer {
    const tap_rewriter *rewriter;
    tap_graph *graph;
    tap_arena arena;
    tap_map constants;     // the first with each type, shape and contents
    tap_map nodes;         // the first with each op, parameters and inputs
    tap_value **originals; // by value id: set for constants and arithmetic, perhaps to itself
} sharer;

// Joins three parts into a key, which is compared as bytes.
static void *make_key(sharer *s, const void *const parts[3], const size_t sizes[3],
                      size_t *length) {
    char *key = tap_arena_alloc(&s->arena, sizes[0] + sizes[1] + sizes[2], 1);
    *length = 0;
    for (size_t i = 0; key && i < 3; *length += sizes[i++]) {
        if (sizes[i]) {
            memcpy(key + *length, parts[i], sizes[i]);
        }
    }
    return key;
}

static tap_status find_constant(sharer *s, tap_value *value) {
    const tap_tensor *tensor = &value->tensor;
    const int64_t type[] = {tensor->dtype, tensor->shape.rank};
    const void *const parts[] = {type, tensor->shape.dims, tensor->data};
    const size_t sizes[] = {sizeof type, (size_t)tensor->shape.rank * sizeof(int64_t),
                            tap_tensor_bytes(tensor)};
    size_t length = 0;
    const void *key = make_key(s, parts, sizes, &length);
    TAP_CHECK_ALLOC(key);
    tap_value *first = tap_map_get(&s->constants, key, length);
    s->originals[value->id] = first ? first : value;
    return first ? NULL : tap_map_put(&s->constants, &s->arena, key, length, value);
}

// Points the node at the originals of its inputs, and says whether it is arithmetic itself.
static tap_status read_originals(sharer *s, tap_node *node, bool *is_arithmetic) {
    *is_arithmetic = node->op->flags & (TAP_OP_CHEAP | TAP_OP_SHRINKS);
    for (size_t i = 0; i < node->input_count; i++) {
        tap_value *input = node->inputs[i];
        if (tap_is_constant(input) && !s->originals[input->id] &&
            tap_tensor_bytes(&input->tensor) <= LARGEST_CONSTANT_BYTES) {
            TAP_TRY(find_constant(s, input));
        }
        if (input && s->originals[input->id]) {
            TAP_TRY(
                tap_patch_input(s->rewriter, "share arithmetic", node, i, s->originals[input->id]));
        } else if (input) {
            *is_arithmetic = false;
        }
    }
    *is_arithmetic |= (node->op->flags & TAP_OP_READS_SHAPE) != 0;
    return NULL;
}

// Parameters that hold pointers never compare equal, which only leaves such nodes unshared.
static tap_status share(sharer *s, tap_node *node) {
    const void *const parts[] = {&node->op, node->params, node->inputs};
    const size_t sizes[] = {sizeof node->op, node->op->params_size,
                            node->input_count * sizeof *node->inputs};
    size_t length = 0;
    const void *key = make_key(s, parts, sizes, &length);
    TAP_CHECK_ALLOC(key);
    tap_node *first = tap_map_get(&s->nodes, key, length);
    if (!first || first->origin.count >= MOST_COPIES || node->outputs[0]->is_output) {
        s->originals[node->outputs[0]->id] = node->outputs[0];
        return tap_map_put(&s->nodes, &s->arena, key, length, node);
    }
    s->originals[node->outputs[0]->id] = first->outputs[0];
    return tap_node_absorb(s->graph, first, node);
}

static tap_status share_all(sharer *s) {
    s->originals = TAP_NEW(&s->arena, tap_value *, s->graph->value_count);
    TAP_CHECK_ALLOC(s->originals);
    TAP_EACH_NODE (node, s->graph) {
        bool is_arithmetic = false;
        TAP_TRY(read_originals(s, node, &is_arithmetic));
        if (is_arithmetic && node->output_count == 1) {
            TAP_TRY(share(s, node));
        }
    }
    tap_graph_prune(s->graph);
    return NULL;
}

static tap_status run(tap_rewriter *rewriter) {
    sharer s = {rewriter, rewriter->graph};
    tap_status status = share_all(&s);
    tap_arena_release(&s.arena);
    return status;
}

const tap_pass tap_pass_share_arithmetic = {"share shape arithmetic", run, .fuses = true};
