#include "ops/quantized/quantized_lstm.h"

#include "ops/quantized/quantization.h"

void tap_float_lstm_for(const tap_node *node, tap_float_lstm *lstm) {
    lstm->node = *node;
    lstm->node.op = &tap_op_lstm;
    lstm->node.inputs = lstm->inputs;
    lstm->node.input_count = TAP_LSTM_INPUTS;
    for (size_t i = 0; i < TAP_LSTM_INPUTS; i++) {
        lstm->inputs[i] = node->inputs[i];
    }
    for (size_t w = 0; w < TAP_LSTM_WEIGHTS; w++) {
        const tap_value *codes = node->inputs[TAP_RECURRENT_WEIGHTS + w];
        const int64_t *dims = codes->tensor.shape.dims;
        const tap_shape shape = {3, {dims[0], dims[2], dims[1]}};
        lstm->weights[w] = (tap_value){tap_tensor_plain(TAP_FLOAT32, &shape), codes->name};
        lstm->inputs[TAP_RECURRENT_WEIGHTS + w] = &lstm->weights[w];
    }
}

// A scale or zero point has one element for each direction, or for each direction and gate.
static tap_status check_encoding(const tap_node *node, size_t input, const int64_t *dims) {
    TAP_TRY(tap_require_input(node, input));
    const int rank = tap_input(node, input)->shape.rank == 1 ? 1 : 2;
    return tap_require_dims(node, input, (tap_shape){rank, {dims[0], dims[2]}});
}

static tap_status infer(const tap_node *node) {
    for (size_t w = 0; w < TAP_LSTM_WEIGHTS; w++) {
        const int64_t *dims = tap_input(node, TAP_RECURRENT_WEIGHTS + w)->shape.dims;
        TAP_TRY(tap_require_byte_codes(node, TAP_RECURRENT_WEIGHTS + w));
        TAP_TRY(tap_require_rank(node, TAP_RECURRENT_WEIGHTS + w, 3, 3));
        TAP_TRY(check_encoding(node, tap_lstm_scale_input(TAP_RECURRENT_WEIGHTS + w), dims));
        TAP_TRY(check_encoding(node, tap_lstm_scale_input(TAP_RECURRENT_WEIGHTS + w) + 1, dims));
    }
    tap_float_lstm lstm;
    tap_float_lstm_for(node, &lstm);
    return tap_op_lstm.infer(&lstm.node);
}

// Shaped to broadcast to [directions, gates, features].
static tap_tensor by_gate(const tap_tensor *encoding) {
    tap_tensor shaped = *encoding;
    const int64_t *dims = encoding->shape.dims;
    shaped.shape = (tap_shape){3, {dims[0], encoding->shape.rank == 1 ? 1 : dims[1], 1}};
    return shaped;
}

tap_status tap_dequantize_lstm(const tap_node *node, tap_arena *scratch, tap_float_lstm *lstm) {
    tap_float_lstm_for(node, lstm);
    for (size_t w = 0; w < TAP_LSTM_WEIGHTS; w++) {
        lstm->weights[w].kind = TAP_VALUE_FOLDED;
        tap_tensor *real_values = &lstm->weights[w].tensor;
        tap_tensor codes = *tap_input(node, TAP_RECURRENT_WEIGHTS + w);
        const tap_view view = tap_tensor_view(&codes);
        codes.shape = real_values->shape;
        codes.storage.strides =
            (const int64_t[]){view.strides[0], view.strides[2], view.strides[1]};
        TAP_TRY(tap_tensor_clone(&codes, scratch, &codes));
        TAP_TRY(tap_tensor_allocate(real_values, scratch));
        const tap_tensor scale =
            by_gate(tap_input(node, tap_lstm_scale_input(TAP_RECURRENT_WEIGHTS + w)));
        const tap_tensor zero_point =
            by_gate(tap_input(node, tap_lstm_scale_input(TAP_RECURRENT_WEIGHTS + w) + 1));
        const tap_quantization q = tap_quantization_of(&scale, &zero_point);
        tap_dequantize(&codes, &q, real_values);
    }
    return NULL;
}

static tap_status evaluate(const tap_node *node, tap_arena *scratch) {
    tap_float_lstm lstm;
    TAP_TRY(tap_dequantize_lstm(node, scratch, &lstm));
    return tap_op_lstm.evaluate(&lstm.node, scratch);
}

static double flops(const tap_node *node) {
    const size_t tokens = tap_shape_span(&tap_input(node, 0)->shape, 0, 2);
    const size_t weights = tap_shape_count(&tap_input(node, TAP_RECURRENT_WEIGHTS)->shape) +
                           tap_shape_count(&tap_input(node, TAP_RECURRENT_WEIGHTS + 1)->shape);
    return 2.0 * (double)tokens * (double)weights;
}

const tap_op tap_op_dynamic_quantize_lstm = {
    .name = "DynamicQuantizeLSTM",
    .domain = "com.microsoft",
    .inputs = {3, TAP_LSTM_INPUTS + 2 * TAP_LSTM_WEIGHTS},
    .outputs = {1, 3},
    .fields = tap_lstm_fields,
    TAP_RECURRENT_PARAMS,
    .infer = infer,
    .evaluate = evaluate,
    .flops = flops,
};
