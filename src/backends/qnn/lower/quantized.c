// The QuantizeLinear and DequantizeLinear nodes that qdq.c leaves. Their values have encodings, so
// each is a copy, to which the builder adds any conversion.

#include "backends/qnn/lower/lowering.h"
#include "backends/qnn/passes/qdq.h"
#include "ops/quantized/linear.h"

static const char *refuses(const tap_node *node) {
    if (tap_is_dequantized_constant(node->outputs[0])) {
        return node->outputs[0]->is_output ? "its result is a constant" : NULL;
    }
    const tap_storage encoding = tap_qnn_encoding_of(node);
    if (encoding.scale == 0 || encoding.dtype == TAP_INT32) {
        return "HTP quantises activations only to 8 or 16 bits, with one constant scale";
    }
    return tap_is_constant(node->inputs[0]) ? "its input is constant" : NULL;
}

static tap_status lower(tap_qnn_builder *b, const tap_lowering *self) {
    (void)self;
    const tap_value *x = b->node->inputs[0];
    const tap_value *y = b->node->outputs[0];
    if (tap_is_dequantized_constant(y)) {
        return NULL; // each reader makes a static tensor of it
    }
    if (tap_is_dequantize(b->node) && !tap_same_encoding(&x->tensor.storage, &y->tensor.storage)) {
        b->refusal = "its codes are not in its own encoding on the NPU";
        return tap_fail(TAP_BACKEND_FAILED, "%s", b->refusal);
    }
    return tap_emit_output(tap_operand(b, 0), 0);
}

#define LINEAR                                                                                     \
    NULL, lower, refuses, TAP_IN_EITHER_LAYOUT, .takes_any_type = true, .takes_any_rank = true,    \
                                                .reads_weights = true

const tap_lowering tap_quantized_lowerings[] = {
    {&tap_op_quantize_linear, LINEAR},    {&tap_op_dequantize_linear, LINEAR},
    {&tap_op_ms_quantize_linear, LINEAR}, {&tap_op_ms_dequantize_linear, LINEAR},
    {&tap_op_dequantize_affine, LINEAR},  {0},
};
