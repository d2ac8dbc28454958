// Even groups run on the fallback and odd ones on the target. Each node joins the earliest group
// of its own kind that its inputs allow, and that has room for its weights.

#include "plan/grouping.h"

#include "ops/quantized/linear.h"
#include "ops/quantized/weights.h"
#include "rewrite/patch.h"

// What lies at the far ends of a chain of nodes that only move data.
enum { TARGET_WORK = 1 << 0, FALLBACK_WORK = 1 << 1 };

typedef struct choice {
    const char *refusal; // NULL on the target
    bool is_at_edge;     // of the model, where being on the CPU is no fallback
    unsigned upstream;
    unsigned downstream;
} choice;

static const char *find_refusal(const tap_runtime *runtime, const tap_node *node) {
    if (node->constraint == TAP_MOVED_TO_CPU) {
        return "an override says so";
    }
    if (node->constraint == TAP_EXACT_ON_CPU) {
        return "a later shape depends on its exact result";
    }
    for (size_t i = 0; i < node->origin.count; i++) {
        const size_t source = node->origin.sources[i]->index;
        const char *rejection = runtime->mends && runtime->mends[source]
                                    ? runtime->mends[source]
                                    : runtime->target->rejections[source];
        if (rejection) {
            return rejection;
        }
    }
    return runtime->target->type->refuses(runtime->target, node);
}

static bool only_moves_data(const tap_node *node) {
    const tap_op *op = node->op;
    return (op->flags & TAP_OP_VIEW) || tap_is_qdq(node) || op == &tap_op_transpose ||
           op == &tap_op_cast || op == &tap_op_cast_like || op == &tap_op_concat ||
           op == &tap_op_slice || op == &tap_op_split || op == &tap_op_expand ||
           op == &tap_op_gather;
}

// What a neighbour of `node` sees in that direction: `beyond` if the node only moves data.
static unsigned seen_through(const tap_node *node, const choice *own, unsigned beyond) {
    if (own->refusal) {
        return FALLBACK_WORK;
    }
    return only_moves_data(node) ? beyond : TARGET_WORK;
}

static const tap_node *producer_of(const tap_node *node, size_t input) {
    return node->inputs[input] ? node->inputs[input]->producer : NULL;
}

// Keeps data-movement ops on the fallback if only the fallback computes with their data. On the
// target they would only add rounding.
static void keep_moves_beside_work(const tap_graph *graph, choice *choices) {
    TAP_EACH_NODE (node, graph) {
        for (size_t i = 0; i < node->input_count; i++) {
            const tap_node *producer = producer_of(node, i);
            if (producer) {
                const choice *its = &choices[producer->id];
                choices[node->id].upstream |= seen_through(producer, its, its->upstream);
            }
        }
    }
    for (const tap_node *node = graph->last; node; node = node->previous) {
        choice *own = &choices[node->id];
        // Only a reader on the target is worth rounding the fallback's result for.
        const bool is_idle = !(own->downstream & TARGET_WORK) &&
                             ((own->upstream & FALLBACK_WORK) ||
                              (!own->upstream && (own->downstream & FALLBACK_WORK)));
        if (!own->refusal && only_moves_data(node) && is_idle) {
            own->refusal = "it only moves data that is on the CPU";
        }
        for (size_t i = 0; i < node->input_count; i++) {
            const tap_node *producer = producer_of(node, i);
            if (producer) {
                choices[producer->id].downstream |= seen_through(node, own, own->downstream);
            }
        }
    }
}

static bool does_work(const tap_node *node) {
    return !only_moves_data(node) || tap_is_qdq(node);
}

static bool arranges_floats(const tap_node *node) {
    return !does_work(node) && tap_dtype_is_float(tap_output(node, 0)->dtype);
}

// The CPU quantises a model's inputs and dequantises its outputs. For a target that has no floats,
// it also arranges them before and after that, which is no fallback.
static tap_status keep_edges_on_cpu(const tap_graph *graph, choice *choices) {
    bool *follows_work = TAP_NEW(graph->arena, bool, graph->node_count);
    bool *precedes_work = TAP_NEW(graph->arena, bool, graph->node_count);
    TAP_CHECK_ALLOC(follows_work && precedes_work);
    TAP_EACH_NODE (node, graph) {
        follows_work[node->id] = does_work(node);
        for (size_t i = 0; i < node->input_count; i++) {
            follows_work[node->id] |=
                producer_of(node, i) && follows_work[producer_of(node, i)->id];
        }
    }
    for (const tap_node *node = graph->last; node; node = node->previous) {
        const bool precedes = precedes_work[node->id];
        const bool is_before = precedes && !follows_work[node->id];
        const bool is_after = !precedes && follows_work[node->id] && node->op == &tap_op_concat;
        if (arranges_floats(node) && (is_before || is_after) && !choices[node->id].refusal) {
            choices[node->id] =
                (choice){"it arranges the model's inputs or outputs, in floats", true};
        }
        for (size_t i = 0; i < node->input_count; i++) {
            if (producer_of(node, i)) {
                precedes_work[producer_of(node, i)->id] |= precedes || does_work(node);
            }
        }
    }
    return NULL;
}

static tap_status choose_backends(tap_runtime *runtime, const tap_graph *graph, choice *choices) {
    TAP_EACH_NODE (node, graph) {
        const char *refusal = choices[node->id].refusal = find_refusal(runtime, node);
        if (refusal && runtime->environment.options.no_fallback &&
            node->constraint != TAP_MOVED_TO_CPU) {
            return tap_node_blame(node, tap_fail(TAP_BACKEND_FAILED,
                                                 "it cannot run on %s because %s; allow fallback "
                                                 "to run it on the CPU",
                                                 runtime->target->type->name, refusal));
        }
    }
    bool has_refusals = false;
    TAP_EACH_NODE (node, graph) {
        has_refusals |= choices[node->id].refusal != NULL;
    }
    TAP_TRY(runtime->target->lacks_floats ? keep_edges_on_cpu(graph, choices) : NULL);
    keep_moves_beside_work(graph, choices);
    TAP_EACH_NODE (node, graph) {
        choices[node->id].is_at_edge |= !has_refusals;
    }
    return NULL;
}

tap_status tap_copy_weights_for_readers(tap_graph *graph) {
    TAP_EACH_NODE (node, graph) {
        for (size_t i = 0; i < node->input_count; i++) {
            const tap_value *weight = node->inputs[i];
            if (!tap_is_dequantized_constant(weight) || weight->uses == 1) {
                continue;
            }
            tap_value *own = tap_graph_add_like(graph, weight);
            tap_node copy = *weight->producer;
            copy.outputs = &own;
            TAP_CHECK_ALLOC(own && tap_graph_add_node(graph, &copy, node));
            own->is_model_output = false;
            TAP_TRY(tap_patch_input(&(tap_rewriter){graph}, "copy weights", node, i, own));
        }
    }
    return NULL;
}

// Codes take 4 bits or else 8. Each block has a scale in FP16, and an offset unless it is
// symmetric.
static size_t block_bytes(const tap_block_matrix *m) {
    const size_t halves = tap_blocks_in_row(m) * (m->is_symmetric ? 1 : 2);
    return m->rows * (m->depth / (m->bits > 4 ? 1 : 2) + halves * sizeof(uint16_t));
}

// Floats take at most 16 bits.
static size_t constant_bytes(const tap_node *node) {
    size_t sum = 0;
    for (size_t i = 0; i < node->input_count && !tap_is_dequantize(node); i++) {
        const tap_value *x = node->inputs[i];
        x = tap_is_dequantized_constant(x) ? x->producer->inputs[0] : x;
        if (tap_is_constant(x)) {
            const tap_dtype dtype =
                tap_dtype_is_float(x->tensor.dtype) ? TAP_FLOAT16 : x->tensor.dtype;
            sum += tap_dtype_bytes(dtype, tap_tensor_count(&x->tensor));
        }
    }
    return sum;
}

// As the target will hold them. Small constants do not count, so that no cut falls between a layer
// and its encoding.
static size_t weight_bytes(const tap_node *node) {
    enum { SMALL_BYTES = 4096 };
    tap_block_matrix blocks;
    const size_t bytes =
        tap_stored_blocks(node, &blocks) ? block_bytes(&blocks) : constant_bytes(node);
    return bytes < SMALL_BYTES ? 0 : bytes;
}

// Returns the number of groups. `loads` has room for the weights of each of the target's.
static size_t assign_groups(const tap_graph *graph, const choice *choices, size_t most_bytes,
                            size_t *loads, size_t *groups) {
    size_t count = 0;
    TAP_EACH_NODE (node, graph) {
        size_t group = 0;
        for (size_t i = 0; i < node->input_count; i++) {
            if (producer_of(node, i) && !tap_is_dequantized_constant(node->inputs[i])) {
                group = tap_max_size(group, groups[producer_of(node, i)->id]);
            }
        }
        const char *refusal = choices[node->id].refusal;
        const size_t bytes = refusal ? 0 : weight_bytes(node);
        group += group % 2 != !refusal;
        while (bytes && loads[group / 2] && loads[group / 2] + bytes > most_bytes) {
            group += 2;
        }
        loads[group / 2] += bytes;
        groups[node->id] = group;
        count = tap_max_size(count, groups[node->id] + 1);
        // A quantised weight goes with its reader, which sees that it is one.
        for (size_t i = 0; i < node->input_count; i++) {
            const tap_node *producer = producer_of(node, i);
            if (tap_is_dequantized_constant(node->inputs[i]) &&
                (refusal || !choices[producer->id].refusal)) {
                groups[producer->id] = groups[node->id];
            }
        }
    }
    return count;
}

tap_backend *tap_backend_of(const tap_runtime *runtime, const tap_split_graph *subgraph) {
    return subgraph->group % 2 ? runtime->target : runtime->fallback;
}

tap_status tap_group_nodes(tap_runtime *runtime, const tap_graph *graph, tap_arena *arena,
                           tap_split_graph **subgraphs, size_t *count) {
    size_t *groups = TAP_NEW(graph->arena, size_t, graph->node_count);
    choice *choices = TAP_NEW(graph->arena, choice, graph->node_count);
    size_t *loads = TAP_NEW(graph->arena, size_t, graph->node_count + 1);
    TAP_CHECK_ALLOC(groups && choices && loads);
    size_t group_count = 1;
    if (runtime->target != runtime->fallback) {
        TAP_TRY(choose_backends(runtime, graph, choices));
        group_count =
            assign_groups(graph, choices, (size_t)runtime->environment.options.max_context_mb << 20,
                          loads, groups);
    }
    TAP_EACH_NODE (node, graph) {
        const char *refusal = choices[node->id].refusal;
        const tap_backend *backend = refusal ? runtime->fallback : runtime->target;
        const bool is_fallback =
            refusal && node->constraint != TAP_MOVED_TO_CPU && !choices[node->id].is_at_edge;
        tap_place(runtime, node,
                  (tap_placement){backend->type->name, refusal ? refusal : "", is_fallback});
    }
    return tap_graph_split(graph, groups, group_count, arena, subgraphs, count);
}
