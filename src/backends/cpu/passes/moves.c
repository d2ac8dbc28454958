#include "backends/cpu/passes/moves.h"

#include <string.h>

#include "graph/rewrite.h"
#include "ops/shaping/transfer.h"

// The recipe is the size of the batch, the channels and the plane.
static void pack_channels_last(const tap_packing *packing, const tap_tensor *source, void *packed) {
    tap_shape shape = {.rank = 3};
    memcpy(shape.dims, packing->recipe, packing->recipe_bytes);
    tap_tensor x = tap_tensor_plain(source->dtype, &shape);
    tap_tensor y = x;
    x.data = source->data;
    y.data = packed;
    y.storage.layout = TAP_LAYOUT_CHANNELS_LAST;
    tap_copy_view(&shape, tap_tensor_view(&x), tap_tensor_view(&y));
}

// A model's constants are all in the ONNX layout, so that is what this converts from.
static tap_status fold_convert(tap_graph *graph, tap_weight_store *weights, tap_node *node) {
    const tap_value *constant = node->inputs[0];
    tap_tensor *y = tap_output(node, 0);
    const void *data = constant->tensor.data;
    if (tap_layouts_coincide(&y->shape) || !tap_tensor_count(y)) {
        y->is_mapped = constant->tensor.is_mapped;
    } else {
        const int64_t sizes[] = {y->shape.dims[0], y->shape.dims[1],
                                 (int64_t)tap_shape_span(&y->shape, 2, y->shape.rank)};
        const tap_packing packing = {pack_channels_last, tap_tensor_bytes(y), sizes, sizeof sizes};
        TAP_TRY(tap_pack_constant(weights, constant, &packing, graph->arena, &data));
    }
    y->data = (void *)data;
    node->outputs[0]->kind = constant->kind;
    tap_graph_remove_node(graph, node);
    return NULL;
}

// Sets `*found` if the node is one transfer, from its first input to its only output.
static tap_status find_transfer(const tap_node *node, tap_arena *scratch,
                                const tap_transfer **found) {
    tap_transfers list = {0};
    if (node->output_count == 1 && tap_is_move(node)) {
        TAP_TRY(tap_list_transfers(node, scratch, &list));
    }
    *found = list.count == 1 && list.at->from == tap_input(node, 0) ? list.at : NULL;
    return NULL;
}

// A Convert bears the name and origin of its neighbour, which the merged node does not stand for.
static const char *choose_name(tap_node *earlier, tap_node *node, bool absorbs) {
    if (earlier->op == &tap_op_convert && absorbs) {
        earlier->origin = (tap_origin){0};
    } else if (node->op == &tap_op_convert && absorbs) {
        node->origin = (tap_origin){0};
        return earlier->name;
    }
    return node->name;
}

// Has a move read what the move before it reads. Reshapes between them change no bytes.
static tap_status merge(tap_graph *graph, tap_node *node, tap_arena *scratch) {
    const tap_transfer *second = NULL;
    TAP_TRY(find_transfer(node, scratch, &second));
    if (!second) {
        return NULL;
    }
    const tap_value *middle = node->inputs[0];
    bool is_private = middle->uses == 1;
    while (middle->producer && (middle->producer->op->flags & TAP_OP_VIEW)) {
        middle = middle->producer->inputs[0];
        is_private &= middle->uses == 1;
    }
    tap_node *earlier = middle->producer;
    const tap_transfer *first = NULL;
    if (!earlier) {
        return NULL;
    }
    TAP_TRY(find_transfer(earlier, scratch, &first));
    tap_transfer both;
    if (!first || !tap_transfer_compose(first, second, &both) ||
        !(is_private || tap_transfer_is_contiguous(&both))) {
        return NULL;
    }
    both.from = both.to = NULL;
    const void *params = tap_arena_copy(graph->arena, &both, sizeof both);
    TAP_CHECK_ALLOC(params);
    const char *name = choose_name(earlier, node, is_private);
    // A Cast that changes nothing has an empty tail, which would run in place of the transfer.
    node->tail = NULL;
    return tap_graph_fuse(graph, node,
                          &(tap_fusion){&tap_op_rearrange, params, name, earlier->inputs, 1});
}

static tap_status visit_nodes(tap_graph *graph, tap_weight_store *weights, bool fuses,
                              tap_arena *scratch) {
    TAP_EACH_NODE (node, graph) {
        if (node->op == &tap_op_convert && tap_is_constant(node->inputs[0])) {
            TAP_TRY(fold_convert(graph, weights, node));
        } else if (fuses && !(node->op->flags & TAP_OP_VIEW)) {
            TAP_TRY(merge(graph, node, scratch));
            tap_arena_reset(scratch);
        }
    }
    return NULL;
}

tap_status tap_merge_moves(tap_graph *graph, tap_weight_store *weights, bool fuses) {
    tap_arena scratch = {0};
    tap_status status = visit_nodes(graph, weights, fuses, &scratch);
    tap_arena_release(&scratch);
    return status;
}
