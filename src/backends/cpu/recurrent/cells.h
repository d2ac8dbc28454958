// One step in time of RNN, GRU and LSTM, for a few sequences at once.

#ifndef TAP_BACKENDS_CPU_RECURRENT_CELLS_H
#define TAP_BACKENDS_CPU_RECURRENT_CELLS_H

#include "backends/cpu/gemm/panels.h"
#include "ops/layers/recurrent.h"

enum { TAP_MOST_SEQUENCES = 6 };

// A packed matrix for each gate of each direction.
typedef struct tap_gate_weights {
    tap_panels panels;
    const char *packed;
} tap_gate_weights;

typedef struct tap_recurrent {
    const tap_kernels *kernels;
    const tap_node *node; // an RNN, a GRU or an LSTM
    tap_recurrent_sizes n;
    size_t size;  // of a state
    size_t width; // of all the gates of a direction
    tap_gate activations[2][TAP_MOST_GATE_KINDS];
    tap_gate_weights weights;
    tap_gate_weights recurrence;
    size_t input_floats; // what the inputs add, at the start of the workspace
    size_t worker_floats;
} tap_recurrent;

// A few sequences in one direction. Each array has a row for each.
typedef struct tap_sequences {
    const tap_recurrent *r;
    size_t direction;
    size_t count;
    float *states;
    float *memories;                         // LSTM's cell states, and working room for GRU
    float *sums;                             // by gate
    const float *inputs[TAP_MOST_SEQUENCES]; // what they add; NULL once a sequence has ended
} tap_sequences;

// Completes `job` as a product with one gate's columns from `column`, and runs it.
void tap_multiply_gate(const tap_kernels *kernels, const tap_gate_weights *weights, size_t gate,
                       size_t column, tap_gemm_job job);
// Of the inputs or of the recurrence, from `offset` in a direction's gates. NULL if there is none.
const float *tap_gate_bias(const tap_recurrent *r, size_t direction, bool is_recurrent,
                           size_t offset);
// Updates the states and memories.
void tap_take_step(const tap_sequences *b);

#endif
