#include "backends/qnn/passes/qdq.h"

#include <math.h>

#include "backends/qnn/runtime/tensor.h"
#include "ops/quantized/linear.h"
#include "rewrite/patch.h"

tap_storage tap_qnn_encoding_of(const tap_node *node) {
    const tap_dtype codes =
        (tap_is_quantize(node) ? tap_output(node, 0) : tap_input(node, 0))->dtype;
    const size_t bits = tap_dtype_bits(codes);
    if (!tap_has_one_encoding(node) || (bits != 8 && bits != 16 && codes != TAP_INT32)) {
        return (tap_storage){0};
    }
    const float scale = (float)tap_scalar_input(node, 1, 1);
    const double shift = bits == 32 ? 0 : -tap_dtype_lowest(codes);
    return (tap_storage){.dtype = bits == 8    ? TAP_UINT8
                                  : bits == 16 ? TAP_UINT16
                                               : TAP_INT32,
                         .scale = isnormal(scale) && scale > 0 ? scale : 0,
                         .zero_point = (int32_t)(tap_scalar_input(node, 2, 0) + shift)};
}

void tap_qnn_restore_codes(tap_value *value) {
    tap_tensor *tensor = &value->tensor;
    if (tap_qnn_is_encoded(value) && !tap_dtype_is_float(tensor->dtype)) {
        tensor->storage.zero_point = (int32_t)-tap_dtype_lowest(tensor->dtype);
        tensor->storage.scale = tensor->storage.zero_point ? 1 : 0;
    }
}

static bool is_private(const tap_value *value) {
    return value->uses == 1 && !tap_qnn_is_encoded(value) && !tap_is_constant(value) &&
           !tap_is_dequantized_constant(value);
}

// Whether a node is a Relu or Clip that its output's encoding makes needless.
static bool is_implied_clamp(const tap_node *node) {
    if (node->op != &tap_op_relu &&
        (node->op != &tap_op_clip || !tap_inputs_are_constant(node, 1))) {
        return false;
    }
    const tap_storage *encoding = &tap_output(node, 0)->storage;
    const double low = node->op == &tap_op_relu ? 0 : tap_scalar_input(node, 1, -INFINITY);
    const double high = tap_scalar_input(node, 2, INFINITY);
    return rint(low / encoding->scale) + encoding->zero_point <= 0 &&
           rint(high / encoding->scale) + encoding->zero_point >=
               tap_dtype_highest(encoding->dtype);
}

// Quantising before a clamp as well as after it changes nothing, and lets the node before the clamp
// run in fixed point.
static tap_status encode_through_clamp(const tap_rewriter *rewriter, tap_node *clamp) {
    tap_value *x = tap_input_value(clamp, 0);
    if ((clamp->op != &tap_op_relu && clamp->op != &tap_op_clip) || !is_private(x) ||
        !x->producer) {
        return NULL;
    }
    const tap_node_spec copy = {&tap_op_identity, NULL, NULL, &x, 1};
    if (is_implied_clamp(clamp)) {
        TAP_TRY(tap_patch_node(rewriter, "drop a clamp that quantising implies", clamp, &copy));
        return clamp->op == &tap_op_identity ? tap_elide_identity(rewriter->graph, clamp) : NULL;
    }
    tap_value *inputs[] = {NULL, tap_input_value(clamp, 1), tap_input_value(clamp, 2)};
    TAP_TRY(tap_patch_add_part(rewriter, clamp, &copy, "unclamped", inputs));
    tap_value *unclamped = inputs[0];
    unclamped->name = tap_arena_format(rewriter->graph->arena, "%s/unclamped", x->producer->name);
    TAP_CHECK_ALLOC(unclamped->name);
    unclamped->tensor = *tap_output(clamp, 0);
    unclamped->producer->origin = (tap_origin){0};
    const tap_node_spec same = {clamp->op, clamp->params, NULL, inputs, clamp->input_count};
    TAP_TRY(tap_patch_node(rewriter, "quantise before a clamp", clamp, &same));
    return unclamped->producer ? tap_elide_identity(rewriter->graph, unclamped->producer) : NULL;
}

static bool undoes(const tap_node *dequantize, const tap_node *quantize) {
    if (!quantize || !tap_is_quantize(quantize)) {
        return false;
    }
    const tap_storage made = tap_qnn_encoding_of(quantize);
    return tap_same_encoding(&made, &tap_output(dequantize, 0)->storage);
}

// The pair becomes a copy into the encoding, which the node before it can often do itself.
static tap_status fold_pair(const tap_rewriter *rewriter, tap_node *quantize,
                            tap_node *dequantize) {
    tap_value *x = quantize->inputs[0];
    tap_node *producer = is_private(x) ? x->producer : NULL;
    const tap_node_spec copy = {&tap_op_identity, NULL, quantize->name, &x, 1};
    TAP_TRY(tap_patch_node(rewriter, "fold Q/DQ into an encoding", dequantize, &copy));
    if (!producer || dequantize->op != &tap_op_identity) {
        return NULL;
    }
    TAP_TRY(tap_node_absorb(rewriter->graph, producer, quantize));
    TAP_TRY(tap_elide_identity(rewriter->graph, dequantize));
    return encode_through_clamp(rewriter, producer);
}

static void visit_dequantize(const tap_node *node) {
    tap_value *codes = node->inputs[0];
    const tap_storage encoding = tap_qnn_encoding_of(node);
    if (encoding.scale == 0) {
        return;
    }
    tap_set_encoding(node->outputs[0], &encoding);
    if (!codes->producer && !tap_is_constant(codes) && !tap_qnn_is_encoded(codes)) {
        tap_set_encoding(codes, &encoding);
    }
}

static void visit_quantize(const tap_node *node) {
    const tap_storage encoding = tap_qnn_encoding_of(node);
    tap_set_encoding(node->outputs[0], &encoding);
    // The host quantises an input from its own precision, where the NPU would start from FP16.
    if (!node->inputs[0]->producer && is_private(node->inputs[0])) {
        tap_set_encoding(node->inputs[0], &encoding);
    }
}

// What only moves encoded values keeps their encoding, so that its reader may run in fixed point.
static void inherit_encoding(const tap_node *node) {
    const bool moves = (node->op->flags & TAP_OP_VIEW) || node->op == &tap_op_transpose;
    tap_value *y = node->outputs[0];
    if (moves && tap_dtype_is_float(y->tensor.dtype) && tap_qnn_is_encoded(node->inputs[0]) &&
        !tap_qnn_is_encoded(y)) {
        tap_set_encoding(y, &tap_input(node, 0)->storage);
    }
}

static tap_status set_encodings(tap_rewriter *rewriter) {
    TAP_EACH_NODE (node, rewriter->graph) {
        if (tap_is_dequantize(node)) {
            visit_dequantize(node);
        } else if (tap_is_quantize(node)) {
            visit_quantize(node);
        }
    }
    return NULL;
}

static tap_status fold_pairs(tap_rewriter *rewriter) {
    TAP_EACH_NODE (node, rewriter->graph) {
        if (tap_is_dequantize(node) && tap_qnn_is_encoded(node->outputs[0]) &&
            undoes(node, node->inputs[0]->producer)) {
            TAP_TRY(fold_pair(rewriter, node->inputs[0]->producer, node));
        }
    }
    return NULL;
}

static tap_status inherit_encodings(tap_rewriter *rewriter) {
    TAP_EACH_NODE (node, rewriter->graph) {
        inherit_encoding(node);
    }
    return NULL;
}

const tap_pass tap_qnn_pass_set_encodings = {"set encodings", set_encodings};
const tap_pass tap_qnn_pass_fold_qdq = {"fold Q/DQ", fold_pairs, .fuses = true};
const tap_pass tap_qnn_pass_inherit_encodings = {"inherit encodings", inherit_encodings};
