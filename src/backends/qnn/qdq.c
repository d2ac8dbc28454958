#include "backends/qnn/qdq.h"

#include <math.h>

#include "backends/qnn/tensor.h"
#include "graph/rewrite.h"
#include "ops/quantized/linear.h"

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

// Has the producer of `old` write `value` instead, and stand for `absorbed` too.
static tap_status write_instead(tap_graph *graph, tap_value *old, tap_value *value,
                                const tap_node *absorbed) {
    tap_node *producer = old->producer;
    for (size_t i = 0; i < producer->output_count; i++) {
        producer->outputs[i] = producer->outputs[i] == old ? value : producer->outputs[i];
    }
    value->producer = producer;
    old->producer = NULL;
    return tap_node_absorb(graph, producer, absorbed);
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
static tap_status encode_through_clamp(tap_graph *graph, tap_node *clamp) {
    tap_value *x = tap_input_value(clamp, 0);
    tap_value *y = clamp->outputs[0];
    if ((clamp->op != &tap_op_relu && clamp->op != &tap_op_clip) || !is_private(x) ||
        !x->producer) {
        return NULL;
    }
    if (is_implied_clamp(clamp)) {
        tap_graph_remove_node(graph, clamp);
        return write_instead(graph, x, y, clamp);
    }
    tap_value *unclamped = tap_graph_add_helper(graph, x->producer, "unclamped");
    TAP_CHECK_ALLOC(unclamped);
    unclamped->tensor = y->tensor;
    tap_node_set_input(clamp, 0, unclamped);
    return write_instead(graph, x, unclamped, x->producer);
}

static bool undoes(const tap_node *dequantize, const tap_node *quantize) {
    if (!quantize || !tap_is_quantize(quantize)) {
        return false;
    }
    const tap_storage made = tap_qnn_encoding_of(quantize);
    return tap_same_encoding(&made, &tap_output(dequantize, 0)->storage);
}

static tap_status fold_pair(tap_graph *graph, tap_node *quantize, tap_node *dequantize) {
    tap_value *x = quantize->inputs[0];
    tap_value *y = dequantize->outputs[0];
    if (!x->producer || !is_private(x)) {
        const tap_fusion copy = {&tap_op_identity, NULL, quantize->name, &x, 1};
        return tap_graph_fuse(graph, dequantize, &copy);
    }
    tap_graph_remove_node(graph, dequantize);
    TAP_TRY(write_instead(graph, x, y, dequantize));
    TAP_TRY(tap_node_absorb(graph, y->producer, quantize));
    tap_node_set_input(quantize, 0, y);
    if (!quantize->outputs[0]->uses) {
        tap_graph_remove_node(graph, quantize);
    }
    return encode_through_clamp(graph, y->producer);
}

static tap_status visit_dequantize(tap_graph *graph, tap_node *node, bool fuses) {
    tap_value *codes = node->inputs[0];
    const tap_storage encoding = tap_qnn_encoding_of(node);
    if (encoding.scale == 0) {
        return NULL;
    }
    tap_set_encoding(node->outputs[0], &encoding);
    if (fuses && undoes(node, codes->producer)) {
        return fold_pair(graph, codes->producer, node);
    }
    if (!codes->producer && !tap_is_constant(codes) && !tap_qnn_is_encoded(codes)) {
        tap_set_encoding(codes, &encoding);
    }
    return NULL;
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

tap_status tap_qnn_fold_qdq(tap_graph *graph, bool fuses) {
    TAP_EACH_NODE (node, graph) {
        if (tap_is_dequantize(node)) {
            TAP_TRY(visit_dequantize(graph, node, fuses));
        } else if (tap_is_quantize(node)) {
            visit_quantize(node);
        }
    }
    TAP_EACH_NODE (node, graph) {
        inherit_encoding(node);
    }
    return NULL;
}

void tap_qnn_encode_conversions(tap_graph *graph) {
    TAP_EACH_NODE (node, graph) {
        if (node->op != &tap_op_convert) {
            continue;
        }
        if (tap_qnn_is_encoded(node->inputs[0])) {
            tap_set_encoding(node->outputs[0], &tap_input(node, 0)->storage);
        } else if (tap_qnn_is_encoded(node->outputs[0])) {
            tap_set_encoding(node->inputs[0], &tap_output(node, 0)->storage);
        }
    }
}
