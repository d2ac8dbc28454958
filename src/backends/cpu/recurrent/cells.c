#include "backends/cpu/recurrent/cells.h"

#include <string.h>

void tap_multiply_gate(const tap_kernels *kernels, const tap_gate_weights *weights, size_t gate,
                       size_t column, tap_gemm_job job) {
    const tap_panels *panels = &weights->panels;
    job.segments = 1;
    job.depth = panels->k_steps;
    job.a_row_bytes = panels->k_steps * sizeof(float);
    job.b = weights->packed + (gate * panels->count + column / panels->layout.nr) * panels->bytes;
    job.panel_bytes = panels->bytes;
    job.epilogue.low = -INFINITY;
    job.epilogue.high = INFINITY;
    kernels->floats.run(&job);
}

// Each direction has the biases of its inputs, and then those of its recurrence.
const float *tap_gate_bias(const tap_recurrent *r, size_t direction, bool is_recurrent,
                           size_t offset) {
    const float *bias = tap_floats_in(r->node, TAP_RECURRENT_BIAS);
    return bias ? bias + (2 * direction + is_recurrent) * r->width + offset : NULL;
}

// Sets one gate's sums to what `states` add to it.
static void recur(const tap_sequences *b, size_t gate, const float *states) {
    const tap_recurrent *r = b->r;
    const tap_gemm_job job = {
        .rows = b->count,
        .columns = r->size,
        .a = states,
        .c = b->sums + gate * r->size,
        .c_stride = r->width,
        .epilogue.bias = tap_gate_bias(r, b->direction, true, gate * r->size),
    };
    tap_multiply_gate(r->kernels, &r->recurrence, b->direction * (size_t)r->n.gates + gate, 0, job);
}

static void combine(const tap_recurrent *r, tap_binary_kind kind, const float *a, const float *b,
                    float *y) {
    r->kernels->binary[kind](&(tap_f32_operand){a, 0, 1}, &(tap_f32_operand){b, 0, 1},
                             &(tap_f32_matrix){y, 0, 1, r->size});
}

// `which` is the activation's place in the attribute.
static void activate(const tap_sequences *b, size_t which, const float *x, float *y) {
    const tap_recurrent *r = b->r;
    const tap_gate *gate = &r->activations[b->direction][which];
    if (gate->op == &tap_op_sigmoid || gate->op == &tap_op_tanh) {
        const tap_unary_kind kind = gate->op == &tap_op_tanh ? TAP_UNARY_TANH : TAP_UNARY_SIGMOID;
        r->kernels->unary[kind](x, y, r->size, &(tap_unary_params){0});
        return;
    }
    for (size_t i = 0; i < r->size; i++) {
        y[i] = (float)tap_gate_apply(gate, x[i]);
    }
}

static float *sums_of(const tap_sequences *b, size_t row, size_t gate) {
    return b->sums + row * b->r->width + gate * b->r->size;
}

// Adds the input's part to one gate of one sequence, and applies an activation.
static float *open_gate(const tap_sequences *b, size_t row, size_t gate, size_t activation) {
    const tap_recurrent *r = b->r;
    const float clip = ((const tap_recurrent_params *)r->node->params)->clip;
    float *sums = sums_of(b, row, gate);
    combine(r, TAP_BINARY_ADD, sums, b->inputs[row] + gate * r->size, sums);
    if (isfinite(clip)) {
        r->kernels->unary[TAP_UNARY_CLAMP](sums, sums, r->size,
                                           &(tap_unary_params){TAP_UNARY_CLAMP, -clip, clip});
    }
    activate(b, activation, sums, sums);
    return sums;
}

// For one of the three gates that may have a peephole to the memory.
static float *open_lstm_gate(const tap_sequences *b, size_t row, size_t gate) {
    const size_t size = b->r->size;
    const float *peepholes = tap_floats_in(b->r->node, TAP_RECURRENT_PEEPHOLES);
    float *sums = sums_of(b, row, gate);
    for (size_t i = 0; peepholes && i < size; i++) {
        sums[i] += peepholes[(3 * b->direction + gate) * size + i] * b->memories[row * size + i];
    }
    return open_gate(b, row, gate, 0);
}

static void update_lstm(const tap_sequences *b, size_t row, float *state) {
    enum { INPUT, OUTPUT, FORGET, CELL };
    const tap_recurrent *r = b->r;
    float *memory = b->memories + row * r->size;
    float *cell = open_gate(b, row, CELL, 1);
    const float *input = open_lstm_gate(b, row, INPUT);
    float *forget = sums_of(b, row, FORGET);
    if (((const tap_recurrent_params *)r->node->params)->input_forget) {
        r->kernels->unary[TAP_UNARY_AFFINE](input, forget, r->size,
                                            &(tap_unary_params){TAP_UNARY_AFFINE, -1, 1});
    } else {
        open_lstm_gate(b, row, FORGET);
    }
    combine(r, TAP_BINARY_MUL, cell, input, cell);
    combine(r, TAP_BINARY_MUL, memory, forget, memory);
    combine(r, TAP_BINARY_ADD, memory, cell, memory);
    activate(b, 2, memory, state);
    combine(r, TAP_BINARY_MUL, state, open_lstm_gate(b, row, OUTPUT), state);
}

enum { GRU_UPDATE, GRU_RESET, GRU_CANDIDATE };

static void recur_gru(const tap_sequences *b) {
    const tap_recurrent *r = b->r;
    const bool resets_last =
        ((const tap_recurrent_params *)b->r->node->params)->linear_before_reset;
    recur(b, GRU_UPDATE, b->states);
    recur(b, GRU_RESET, b->states);
    if (resets_last) {
        recur(b, GRU_CANDIDATE, b->states);
    }
    for (size_t row = 0; row < b->count; row++) {
        if (b->inputs[row]) {
            const float *reset = open_gate(b, row, GRU_RESET, 0);
            float *candidate = b->sums + row * r->width + GRU_CANDIDATE * r->size;
            combine(r, TAP_BINARY_MUL, reset, resets_last ? candidate : b->states + row * r->size,
                    resets_last ? candidate : b->memories + row * r->size);
        }
    }
    if (!resets_last) {
        recur(b, GRU_CANDIDATE, b->memories);
    }
}

// state = candidate + update * (state - candidate)
static void update_gru(const tap_sequences *b, size_t row, float *state) {
    const float *candidate = open_gate(b, row, GRU_CANDIDATE, 1);
    combine(b->r, TAP_BINARY_SUB, state, candidate, state);
    combine(b->r, TAP_BINARY_MUL, state, open_gate(b, row, GRU_UPDATE, 0), state);
    combine(b->r, TAP_BINARY_ADD, state, candidate, state);
}

void tap_take_step(const tap_sequences *b) {
    const tap_op *op = b->r->node->op;
    if (op == &tap_op_gru) {
        recur_gru(b);
    }
    for (size_t gate = 0; op != &tap_op_gru && gate < (size_t)b->r->n.gates; gate++) {
        recur(b, gate, b->states);
    }
    for (size_t row = 0; row < b->count; row++) {
        float *state = b->states + row * b->r->size;
        if (!b->inputs[row]) {
            continue;
        }
        if (op == &tap_op_lstm) {
            update_lstm(b, row, state);
        } else if (op == &tap_op_gru) {
            update_gru(b, row, state);
        } else {
            memcpy(state, open_gate(b, row, 0, 0), b->r->size * sizeof *state);
        }
    }
}
