// Faults in fixed point.

#include <math.h>

#include "backends/qnn/workarounds/entry.h"
#include "base/half.h"
#include "ops/quantized/linear.h"

static bool has_weights(const tap_node *node) {
    return node->op->flops;
}

static bool has_quantized_bias(const tap_node *node) {
    return tap_is_dequantized_constant(tap_input_value(node, 2));
}

static bool multiplies_one_code(const tap_node *node) {
    return TAP_IS_ONE_OF(node->op, &tap_op_matmul, &tap_op_gemm, &tap_op_conv) &&
           tap_tensor_count(tap_input(node, 0)) == 1;
}

static bool is_fixed_point_clip(const tap_node *node) {
    return node->op == &tap_op_clip && tap_output(node, 0)->storage.scale != 0;
}

static bool is_16_bit_tanh(const tap_node *node) {
    return node->op == &tap_op_tanh && tap_input(node, 0)->storage.dtype == TAP_UINT16;
}

static bool is_16_bit_hard_sigmoid(const tap_node *node) {
    return node->op == &tap_op_hard_sigmoid && tap_input(node, 0)->storage.dtype == TAP_UINT16;
}

// A quantiser may have corrected later biases for the rounding that HTP leaves out.
static bool is_rough_hard_swish(const tap_node *node) {
    if (node->op != &tap_op_hard_swish) {
        return false;
    }
    const tap_storage *input = &tap_input(node, 0)->storage;
    const tap_node *producer = node->inputs[0]->producer;
    return input->scale != 0 && tap_output(node, 0)->storage.dtype == input->dtype &&
           (input->dtype == TAP_UINT16 || (producer && has_weights(producer)));
}

static bool is_8_bit_max_or_min(const tap_node *node) {
    const tap_storage *output = &tap_output(node, 0)->storage;
    return (node->op == &tap_op_max || node->op == &tap_op_min) && output->scale != 0 &&
           tap_dtype_bits(output->dtype) == 8;
}

static bool is_softmax_with_zero_point(const tap_node *node) {
    return node->op == &tap_op_softmax && tap_output(node, 0)->storage.zero_point;
}

static bool is_fine_8_bit_softmax(const tap_node *node) {
    const tap_storage *output = &tap_output(node, 0)->storage;
    return node->op == &tap_op_softmax && output->dtype == TAP_UINT8 && output->scale < 1.0F / 512;
}

// A bias has 32 bits, of which it uses few.
static bool passes_half(const tap_value *value) {
    const tap_storage *storage = value ? &value->tensor.storage : &(tap_storage){0};
    if (storage->scale == 0 || storage->dtype == TAP_INT32) {
        return false;
    }
    const double steps = fmax(tap_dtype_highest(storage->dtype) - storage->zero_point,
                              storage->zero_point - tap_dtype_lowest(storage->dtype));
    return steps * storage->scale > TAP_LARGEST_HALF;
}

static bool has_wide_encoding(const tap_node *node) {
    return passes_half(tap_input_value(node, 0)) || passes_half(tap_input_value(node, 1)) ||
           passes_half(node->outputs[0]);
}

const tap_workaround_entry tap_code_workarounds[TAP_WORKAROUND_COUNT] = {
    [TAP_UNPACK_ODD_DEPTH] = {has_weights, false,
                              "HTP misreads integer weights whose rows do not fill whole words"},
    [TAP_RESCALE_BIAS] = {has_quantized_bias, false,
                          "HTP takes a bias to have the scale of the sums, whatever it is told"},
    [TAP_PRODUCT_IN_FLOATS] =
        {multiplies_one_code, false,
         "HTP hangs, or is wrong, on a product of one element in fixed point"},
    [TAP_SPELL_OUT_CLIP] = {is_fixed_point_clip, false,
                            "HTP drops a Clip in fixed point that follows a product"},
    [TAP_TANH_IN_FLOATS] = {is_16_bit_tanh, false,
                            "HTP's 16-bit Tanh is wrong straight after a product"},
    [TAP_ENCODE_HARD_SIGMOID] = {is_16_bit_hard_sigmoid, false,
                                 "HTP's 16-bit HardSigmoid takes its output's range to be 0 to 1"},
    [TAP_SPELL_OUT_HARD_SWISH] = {is_rough_hard_swish, false,
                                  "HTP's HardSwish is often a step off in 16 bits, and in 8 leaves "
                                  "out a product's rounding"},
    [TAP_ENCODE_MAX_MIN] = {is_8_bit_max_or_min, false,
                            "HTP's 8-bit Max and Min are wrong if the result and both operands "
                            "have one encoding"},
    [TAP_ENCODE_SOFTMAX] = {is_softmax_with_zero_point, false,
                            "HTP's quantised Softmax ignores its output's zero point"},
    [TAP_SOFTMAX_IN_FLOATS] =
        {is_fine_8_bit_softmax, false,
         "HTP's 8-bit Softmax has steps of 1/256, whatever its output's scale"},
    // Encodings are not known until the graph is built, so this falls back only then.
    [TAP_AVOID_WIDE_ENCODING] = {has_wide_encoding, false,
                                 "HTP uses FP16 for some fixed-point ops"},
};
