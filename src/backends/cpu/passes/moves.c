#include <string.h>

#include "backends/cpu/passes/passes.h"
#include "ops/shaping/strided_copy.h"

// The packing key is the size of the batch, the channels and the plane.
static void pack_channels_last(const tap_packing *packing, const tap_tensor *source, void *packed) {
    tap_shape shape = {.rank = 3};
    memcpy(shape.dims, packing->packing_key, packing->packing_key_bytes);
    tap_tensor x = tap_tensor_plain(source->dtype, &shape);
    tap_tensor y = x;
    x.data = source->data;
    y.data = packed;
    y.storage.layout = TAP_LAYOUT_CHANNELS_LAST;
    tap_copy_view(&shape, tap_tensor_view(&x), tap_tensor_view(&y));
}

// A model's constants are all in the ONNX layout, so that is what this converts from.
static tap_status fold_convert(const tap_rewriter *rewriter, tap_node *node) {
    const tap_environment *environment = tap_cpu_of(rewriter)->base.environment;
    const tap_value *constant = node->inputs[0];
    tap_tensor *y = tap_output(node, 0);
    const void *data = constant->tensor.data;
    if (tap_layouts_coincide(&y->shape) || !tap_tensor_count(y)) {
        y->is_mapped = constant->tensor.is_mapped;
    } else {
        const int64_t sizes[] = {y->shape.dims[0], y->shape.dims[1],
                                 (int64_t)tap_shape_span(&y->shape, 2, y->shape.rank)};
        const tap_packing packing = {pack_channels_last, tap_tensor_bytes(y), sizes, sizeof sizes};
        TAP_TRY(tap_pack_constant(environment, constant, &packing, rewriter->graph->arena, &data));
    }
    return tap_patch_constant(rewriter, "convert a constant's layout", node, data, constant->kind);
}

// Sets `*found` if the node is one strided copy, from its first input to its only output.
static tap_status find_strided_copy(const tap_node *node, tap_arena *scratch,
                                    const tap_strided_copy **found) {
    tap_strided_copies list = {0};
    if (node->output_count == 1 && tap_is_data_movement(node)) {
        TAP_TRY(tap_list_strided_copies(node, scratch, &list));
    }
    *found = list.count == 1 && list.at->from == tap_input(node, 0) ? list.at : NULL;
    return NULL;
}

// A Convert has the name and origin of its neighbour, which the merged node must not inherit.
static tap_status replace(const tap_rewriter *rewriter, tap_node *earlier, tap_node *node,
                          bool absorbs, const void *params) {
    const tap_node before[] = {*earlier, *node};
    const bool keeps_earlier =
        absorbs && earlier->op != &tap_op_convert && node->op == &tap_op_convert;
    const tap_node_spec both = {&tap_op_rearrange, params, keeps_earlier ? earlier->name : NULL,
                                earlier->inputs, 1};
    if (absorbs && (keeps_earlier || earlier->op == &tap_op_convert)) {
        (keeps_earlier ? node : earlier)->origin = (tap_origin){0};
    }
    TAP_TRY(tap_patch_node(rewriter, "merge copies", node, &both));
    if (node->params != params) {
        earlier->origin = before[0].origin;
        node->origin = before[1].origin;
    }
    return NULL;
}

// Merges two consecutive strided copies into one. Reshapes between them change no bytes.
static tap_status merge(const tap_rewriter *rewriter, tap_node *node, tap_arena *scratch) {
    const tap_strided_copy *second = NULL;
    TAP_TRY(find_strided_copy(node, scratch, &second));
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
    const tap_strided_copy *first = NULL;
    if (!earlier) {
        return NULL;
    }
    TAP_TRY(find_strided_copy(earlier, scratch, &first));
    tap_strided_copy both;
    if (!first || !tap_strided_copy_compose(first, second, &both) ||
        !(is_private || tap_strided_copy_is_contiguous(&both))) {
        return NULL;
    }
    both.from = both.to = NULL;
    const tap_rearrange_params own = {both, tap_output(node, 0)->shape};
    const void *params = tap_arena_copy(rewriter->graph->arena, &own, sizeof own);
    TAP_CHECK_ALLOC(params);
    return replace(rewriter, earlier, node, is_private, params);
}

static tap_status fold_conversions(tap_rewriter *rewriter) {
    TAP_EACH_NODE (node, rewriter->graph) {
        if (node->op == &tap_op_convert && tap_is_constant(node->inputs[0])) {
            TAP_TRY(fold_convert(rewriter, node));
        }
    }
    return NULL;
}

static tap_status merge_copies(tap_rewriter *rewriter) {
    tap_arena scratch = {0};
    tap_status status = NULL;
    for (tap_node *node = rewriter->graph->first; node && !status; node = node->next) {
        status = node->op->flags & TAP_OP_VIEW ? NULL : merge(rewriter, node, &scratch);
        tap_arena_reset(&scratch);
    }
    tap_arena_release(&scratch);
    return status;
}

const tap_pass tap_cpu_pass_fold_conversions = {"fold conversions", fold_conversions};
const tap_pass tap_cpu_pass_merge_copies = {"merge copies", merge_copies, .fuses = true};
