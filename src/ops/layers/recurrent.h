// The parameters of RNN, GRU and LSTM, and where their sequences lie.

#ifndef TAP_OPS_LAYERS_RECURRENT_H
#define TAP_OPS_LAYERS_RECURRENT_H

#include <math.h>

#include "ops/layers/gate.h"

enum { TAP_MOST_GATE_KINDS = 3 };
enum { TAP_FORWARD, TAP_REVERSE, TAP_BIDIRECTIONAL };

enum {
    TAP_RECURRENT_X,
    TAP_RECURRENT_WEIGHTS,
    TAP_RECURRENT_RECURRENCE,
    TAP_RECURRENT_BIAS,
    TAP_RECURRENT_LENGTHS,
    TAP_RECURRENT_STATE,
    TAP_RECURRENT_MEMORY,
    TAP_RECURRENT_PEEPHOLES,
};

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

typedef struct tap_recurrent_sizes {
    int64_t steps;
    int64_t batch;
    int64_t directions;
    int64_t features;
    int64_t size;
    int64_t gates;
} tap_recurrent_sizes;

// For a node whose first three inputs have rank 3.
tap_recurrent_sizes tap_recurrent_sizes_of(const tap_node *node);
// Gives each direction's activations, in the order of the attribute.
TAP_MUST_USE tap_status tap_recurrent_activations(const tap_node *node,
                                                  tap_gate gates[2][TAP_MOST_GATE_KINDS]);
// The steps of one sequence of the batch. Refuses more than there are.
TAP_MUST_USE tap_status tap_sequence_length(const tap_node *node, int64_t sequence,
                                            int64_t *length);

// Which rows of the tensors belong to one step of one sequence.
typedef struct tap_recurrent_rows {
    int64_t x;
    int64_t y;
    int64_t state; // in the initial and the final ones
} tap_recurrent_rows;

tap_recurrent_rows tap_recurrent_rows_at(const tap_node *node, int64_t direction, int64_t sequence,
                                         int64_t step, int64_t length);

#endif
