// DynamicQuantizeLSTM: an LSTM whose two weights are transposed 8-bit codes. ONNX Runtime also
// rounds the activations to 8 bits on each step; here they stay as they are.

#ifndef TAP_OPS_QUANTIZED_QUANTIZED_LSTM_H
#define TAP_OPS_QUANTIZED_QUANTIZED_LSTM_H

#include "ops/layers/recurrent.h"

// Its inputs are an LSTM's, and then a scale and a zero point for each of the two weights.
enum { TAP_LSTM_INPUTS = 8, TAP_LSTM_WEIGHTS = 2 };

static inline size_t tap_lstm_scale_input(size_t weights_input) {
    return TAP_LSTM_INPUTS + 2 * (weights_input - TAP_RECURRENT_WEIGHTS);
}

// A plain LSTM with the node's inputs and outputs, but for weights that have no data. It points
// into itself.
typedef struct tap_float_lstm {
    tap_node node;
    tap_value *inputs[TAP_LSTM_INPUTS];
    tap_value weights[TAP_LSTM_WEIGHTS];
} tap_float_lstm;

void tap_float_lstm_for(const tap_node *node, tap_float_lstm *lstm);

// The same, with the weights in `scratch`. The codes and their encodings must have data.
TAP_MUST_USE tap_status tap_dequantize_lstm(const tap_node *node, tap_arena *scratch,
                                            tap_float_lstm *lstm);

#endif
