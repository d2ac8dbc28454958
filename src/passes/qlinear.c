#include "passes/qlinear.h"

#include "ops/quantized/qlinear.h"
#include "ops/quantized/quantization.h"
#include "ops/shaping/movement.h"

tap_status tap_add_dequantize(const tap_rewriter *rewriter, tap_node *root, size_t operand,
                              int axis, tap_value *const parts[TAP_CODE_PARTS],
                              tap_value **real_values) {
    static const tap_linear_params along[] = {{-1}, {0}, {1}};
    return tap_patch_add_part(
        rewriter, root,
        &(tap_node_spec){&tap_op_dequantize_linear, &along[axis + 1], NULL, parts, TAP_CODE_PARTS},
        tap_arena_format(rewriter->graph->arena, "reals_%zu", operand), real_values);
}

tap_status tap_patch_quantize(const tap_rewriter *rewriter, tap_node *root,
                              tap_value *const parts[TAP_CODE_PARTS]) {
    const tap_linear_params own = {
        .output_dtype = rewriter->has_shapes ? tap_output(root, 0)->dtype : 0, .saturate = 1};
    const void *params = tap_arena_copy(rewriter->graph->arena, &own, sizeof own);
    TAP_CHECK_ALLOC(params);
    return tap_patch_node(
        rewriter, "unfold a QLinear op", root,
        &(tap_node_spec){&tap_op_quantize_linear, params, root->name, parts, TAP_CODE_PARTS});
}

// Moves the channels of a channels-last op's tensor to the second axis, or back to the last.
static tap_status move_channels(const tap_rewriter *rewriter, tap_node *root, int rank,
                                bool to_last, tap_value **value) {
    if (!tap_qlinear_is_channels_last(root) || rank < 3) {
        return NULL;
    }
    int64_t *order = TAP_NEW(rewriter->graph->arena, int64_t, (size_t)rank);
    tap_transpose_params *params = TAP_NEW(rewriter->graph->arena, tap_transpose_params, 1);
    TAP_CHECK_ALLOC(order && params);
    tap_channel_order(rank, to_last, order);
    params->perm = (tap_ints){order, (size_t)rank};
    tap_value *source = *value;
    return tap_patch_add_part(rewriter, root,
                              &(tap_node_spec){&tap_op_transpose, params, NULL, &source, 1},
                              to_last ? "channels_last" : "channels_second", value);
}

tap_status tap_unfold_qlinear(const tap_rewriter *rewriter, tap_node *node, int rank) {
    tap_delegate real;
    TAP_TRY(tap_qlinear_delegate(node, rewriter->graph->arena, &real));
    for (size_t i = 0; i < real.input_count; i++) {
        const size_t codes = tap_qlinear_codes_input(node, i);
        tap_value *const parts[] = {node->inputs[codes], node->inputs[codes + TAP_SCALE],
                                    tap_input_value(node, codes + TAP_ZERO_POINT)};
        TAP_TRY(tap_add_dequantize(rewriter, node, i, 0, parts, &real.inputs[i]));
        TAP_TRY(move_channels(rewriter, node, rank, false, &real.inputs[i]));
    }
    const size_t scale = tap_qlinear_scale_input(node);
    tap_value *parts[] = {NULL, node->inputs[scale], tap_input_value(node, scale + 1)};
    TAP_TRY(tap_patch_add_part(
        rewriter, node, &(tap_node_spec){real.op, real.params, NULL, real.inputs, real.input_count},
        "reals", &parts[TAP_CODES]));
    TAP_TRY(move_channels(rewriter, node, rank, true, &parts[TAP_CODES]));
    return tap_patch_quantize(rewriter, node, parts);
}

bool tap_has_float32_scales(const tap_node *node) {
    for (size_t i = 0; i < node->input_count; i++) {
        const tap_tensor *x = tap_optional_input(node, i);
        if (x && tap_dtype_is_float(x->dtype) && x->dtype != TAP_FLOAT32) {
            return false;
        }
    }
    return true;
}
