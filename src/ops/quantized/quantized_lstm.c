// DynamicQuantizeLSTM: an LSTM whose two weights are transposed 8-bit codes. ONNX Runtime also
// rounds the activations to 8 bits on each step; here they stay as they are.

#include "ops/layers/recurrent.h"
#include "ops/quantized/quantization.h"

// The LSTM's own inputs, and then a scale and a zero point for each of the two weights.
enum { FIRST_WEIGHT = 1, WEIGHT_COUNT = 2, LSTM_INPUTS = 8 };

// A plain LSTM with the node's inputs and outputs, but for its weights. It points into itself.
typedef struct float_lstm {
    tap_node node;
    tap_value *inputs[LSTM_INPUTS];
    tap_value weights[WEIGHT_COUNT];
} float_lstm;

static size_t scale_input(size_t weight) {
    return LSTM_INPUTS + 2 * weight;
}

static void stand_in(const tap_node *node, float_lstm *lstm) {
    lstm->node = *node;
    lstm->node.op = &tap_op_lstm;
    lstm->node.inputs = lstm->inputs;
    lstm->node.input_count = LSTM_INPUTS;
    for (size_t i = 0; i < LSTM_INPUTS; i++) {
        lstm->inputs[i] = node->inputs[i];
    }
    for (size_t w = 0; w < WEIGHT_COUNT; w++) {
        const tap_value *codes = node->inputs[FIRST_WEIGHT + w];
        const int64_t *dims = codes->tensor.shape.dims;
        const tap_shape shape = {3, {dims[0], dims[2], dims[1]}};
        lstm->weights[w] = (tap_value){tap_tensor_plain(TAP_FLOAT32, &shape), codes->name};
        lstm->inputs[FIRST_WEIGHT + w] = &lstm->weights[w];
    }
}

// A scale or zero point has one element for each direction, or for each direction and gate.
static tap_status check_encoding(const tap_node *node, size_t input, const int64_t *dims) {
    TAP_TRY(tap_require_input(node, input));
    const int rank = tap_input(node, input)->shape.rank == 1 ? 1 : 2;
    return tap_require_dims(node, input, (tap_shape){rank, {dims[0], dims[2]}});
}

static tap_status infer(const tap_node *node) {
    for (size_t w = 0; w < WEIGHT_COUNT; w++) {
        const int64_t *dims = tap_input(node, FIRST_WEIGHT + w)->shape.dims;
        TAP_TRY(tap_require_byte_codes(node, FIRST_WEIGHT + w));
        TAP_TRY(tap_require_rank(node, FIRST_WEIGHT + w, 3, 3));
        TAP_TRY(check_encoding(node, scale_input(w), dims));
        TAP_TRY(check_encoding(node, scale_input(w) + 1, dims));
    }
    float_lstm lstm;
    stand_in(node, &lstm);
    return tap_op_lstm.infer(&lstm.node);
}

// Shaped to broadcast to [directions, gates, features].
static tap_tensor by_gate(const tap_tensor *encoding) {
    tap_tensor shaped = *encoding;
    const int64_t *dims = encoding->shape.dims;
    shaped.shape = (tap_shape){3, {dims[0], encoding->shape.rank == 1 ? 1 : dims[1], 1}};
    return shaped;
}

static tap_status evaluate(const tap_node *node, tap_arena *scratch) {
    float_lstm lstm;
    stand_in(node, &lstm);
    for (size_t w = 0; w < WEIGHT_COUNT; w++) {
        tap_tensor *real_values = &lstm.weights[w].tensor;
        tap_tensor codes = *tap_input(node, FIRST_WEIGHT + w);
        const tap_view view = tap_tensor_view(&codes);
        codes.shape = real_values->shape;
        codes.storage.strides =
            (const int64_t[]){view.strides[0], view.strides[2], view.strides[1]};
        TAP_TRY(tap_tensor_clone(&codes, scratch, &codes));
        TAP_TRY(tap_tensor_allocate(real_values, scratch));
        const tap_tensor scale = by_gate(tap_input(node, scale_input(w)));
        const tap_tensor zero_point = by_gate(tap_input(node, scale_input(w) + 1));
        const tap_quantization q = tap_quantization_of(&scale, &zero_point);
        tap_dequantize(&codes, &q, real_values);
    }
    return tap_op_lstm.evaluate(&lstm.node, scratch);
}

const tap_op tap_op_dynamic_quantize_lstm = {
    .name = "DynamicQuantizeLSTM",
    .domain = "com.microsoft",
    .inputs = {3, LSTM_INPUTS + 2 * WEIGHT_COUNT},
    .outputs = {1, 3},
    .fields = tap_lstm_fields,
    TAP_RECURRENT_PARAMS,
    .infer = infer,
    .evaluate = evaluate,
};
