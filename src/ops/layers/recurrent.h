// The parameters of RNN, GRU and LSTM.

#ifndef TAP_OPS_LAYERS_RECURRENT_H
#define TAP_OPS_LAYERS_RECURRENT_H

#include <math.h>

#include "ops/op.h"

enum { TAP_FORWARD, TAP_REVERSE, TAP_BIDIRECTIONAL };

typedef struct tap_recurrent_params {
    tap_strings activations;
    tap_floats activation_alpha;
    tap_floats activation_beta;
    float clip;
    int direction;
    int64_t hidden_size;
    int64_t layout;
    int64_t input_forget;
    int64_t linear_before_reset;
} tap_recurrent_params;

#define TAP_RECURRENT_PARAMS TAP_PARAMS(tap_recurrent_params, .clip = INFINITY)

extern const tap_field tap_lstm_fields[];

#endif
