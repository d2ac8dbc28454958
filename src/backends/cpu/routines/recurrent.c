// RNN, GRU and LSTM with their usual activations. What the inputs add to the gates is one product
// for all steps. Then each task takes a few sequences through time in one direction.

#include "ops/layers/recurrent.h"

#include <string.h>

#include "backends/cpu/gemm/panels.h"
#include "backends/cpu/routine.h"

enum { MOST_SEQUENCES = 6, BLOCK_COLUMNS = 64 };

// A packed matrix for each gate of each direction.
typedef struct gate_weights {
    tap_panels panels;
    const char *packed;
} gate_weights;

typedef struct recurrent {
    const tap_kernels *kernels;
    tap_recurrent_sizes n;
    size_t size;  // of a state
    size_t width; // of all the gates of a direction
    gate_weights weights;
    gate_weights recurrence;
    size_t input_floats; // what the inputs add, at the start of the workspace
    size_t worker_floats;
} recurrent;

// A few sequences in one direction. Each array has a row for each.
typedef struct batch {
    const recurrent *r;
    const tap_node *node;
    size_t direction;
    size_t count;
    float *states;
    float *memories;                     // LSTM's cell states, and working room for GRU
    float *sums;                         // by gate
    const float *inputs[MOST_SEQUENCES]; // NULL once a sequence has ended
} batch;

// Completes `job` as a product with one gate's columns from `column`, and runs it.
static void multiply(const tap_kernels *kernels, const gate_weights *weights, size_t gate,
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
static const float *bias_of(const recurrent *r, const tap_node *node, size_t direction,
                            bool is_recurrent, size_t offset) {
    const float *bias = tap_floats_in(node, TAP_RECURRENT_BIAS);
    return bias ? bias + (2 * direction + is_recurrent) * r->width + offset : NULL;
}

static void weigh_inputs(const void *context, size_t begin, size_t end, size_t worker) {
    (void)worker;
    const tap_work *work = context;
    const recurrent *r = work->state;
    const size_t blocks = tap_divide_up(r->size, BLOCK_COLUMNS);
    for (size_t item = begin; item < end; item++) {
        const size_t gate = item / blocks;
        const size_t column = item % blocks * BLOCK_COLUMNS;
        const size_t offset = gate * r->size + column;
        const tap_gemm_job job = {
            .rows = (size_t)(r->n.steps * r->n.batch),
            .columns = tap_min_size(BLOCK_COLUMNS, r->size - column),
            .a = tap_floats_in(work->node, TAP_RECURRENT_X),
            .c = (float *)work->workspace + offset,
            .c_stride = (size_t)r->n.directions * r->width,
            .epilogue.bias = bias_of(r, work->node, offset / r->width, false, offset % r->width),
        };
        multiply(r->kernels, &r->weights, gate, column, job);
    }
}

// Sets one gate's sums to what `states` add to it.
static void recur(const batch *b, size_t gate, const float *states) {
    const recurrent *r = b->r;
    const tap_gemm_job job = {
        .rows = b->count,
        .columns = r->size,
        .a = states,
        .c = b->sums + gate * r->size,
        .c_stride = r->width,
        .epilogue.bias = bias_of(r, b->node, b->direction, true, gate * r->size),
    };
    multiply(r->kernels, &r->recurrence, b->direction * (size_t)r->n.gates + gate, 0, job);
}

static void combine(const recurrent *r, tap_binary_kind kind, const float *a, const float *b,
                    float *y) {
    r->kernels->binary[kind](&(tap_f32_operand){a, 0, 1}, &(tap_f32_operand){b, 0, 1},
                             &(tap_f32_matrix){y, 0, 1, r->size});
}

// Adds the input's part to one gate of one sequence, and applies the activation.
static float *open_gate(const batch *b, size_t row, size_t gate, tap_unary_kind activation) {
    const recurrent *r = b->r;
    float *sums = b->sums + row * r->width + gate * r->size;
    combine(r, TAP_BINARY_ADD, sums, b->inputs[row] + gate * r->size, sums);
    r->kernels->unary[activation](sums, sums, r->size, &(tap_unary_params){0});
    return sums;
}

static void update_lstm(const batch *b, size_t row, float *state) {
    enum { INPUT, OUTPUT, FORGET, CELL };
    const recurrent *r = b->r;
    float *memory = b->memories + row * r->size;
    float *cell = open_gate(b, row, CELL, TAP_UNARY_TANH);
    combine(r, TAP_BINARY_MUL, cell, open_gate(b, row, INPUT, TAP_UNARY_SIGMOID), cell);
    combine(r, TAP_BINARY_MUL, memory, open_gate(b, row, FORGET, TAP_UNARY_SIGMOID), memory);
    combine(r, TAP_BINARY_ADD, memory, cell, memory);
    r->kernels->unary[TAP_UNARY_TANH](memory, state, r->size, &(tap_unary_params){0});
    combine(r, TAP_BINARY_MUL, state, open_gate(b, row, OUTPUT, TAP_UNARY_SIGMOID), state);
}

enum { GRU_UPDATE, GRU_RESET, GRU_CANDIDATE };

static void recur_gru(const batch *b) {
    const recurrent *r = b->r;
    const bool resets_last = ((const tap_recurrent_params *)b->node->params)->linear_before_reset;
    recur(b, GRU_UPDATE, b->states);
    recur(b, GRU_RESET, b->states);
    if (resets_last) {
        recur(b, GRU_CANDIDATE, b->states);
    }
    for (size_t row = 0; row < b->count; row++) {
        if (b->inputs[row]) {
            const float *reset = open_gate(b, row, GRU_RESET, TAP_UNARY_SIGMOID);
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
static void update_gru(const batch *b, size_t row, float *state) {
    const float *candidate = open_gate(b, row, GRU_CANDIDATE, TAP_UNARY_TANH);
    combine(b->r, TAP_BINARY_SUB, state, candidate, state);
    combine(b->r, TAP_BINARY_MUL, state, open_gate(b, row, GRU_UPDATE, TAP_UNARY_SIGMOID), state);
    combine(b->r, TAP_BINARY_ADD, state, candidate, state);
}

static void take_step(const batch *b) {
    const tap_op *op = b->node->op;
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
            memcpy(state, open_gate(b, row, 0, TAP_UNARY_TANH), b->r->size * sizeof *state);
        }
    }
}

// `run` has checked the lengths.
static int64_t length_of(const batch *b, size_t sequence) {
    const tap_tensor *lengths = tap_optional_input(b->node, TAP_RECURRENT_LENGTHS);
    return lengths ? tap_int_at(lengths, sequence) : b->r->n.steps;
}

static tap_recurrent_rows rows_at(const batch *b, size_t sequence, int64_t step) {
    return tap_recurrent_rows_at(b->node, (int64_t)b->direction, (int64_t)sequence, step,
                                 length_of(b, sequence));
}

// An empty sequence starts, and so ends, with zeros.
static void load_states(const batch *b, size_t first, size_t input, float *states) {
    const size_t size = b->r->size;
    const float *given = tap_floats_in(b->node, input);
    memset(states, 0, b->count * size * sizeof *states);
    for (size_t row = 0; given && row < b->count; row++) {
        if (length_of(b, first + row)) {
            memcpy(states + row * size, given + (size_t)rows_at(b, first + row, 0).state * size,
                   size * sizeof *states);
        }
    }
}

static void store_states(const batch *b, size_t first, size_t output, const float *states) {
    const size_t size = b->r->size;
    const tap_tensor *y = tap_optional_output(b->node, output);
    for (size_t row = 0; y && row < b->count; row++) {
        memcpy((float *)y->data + (size_t)rows_at(b, first + row, 0).state * size,
               states + row * size, size * sizeof *states);
    }
}

static void run_batch(batch *b, size_t first, const float *inputs) {
    const recurrent *r = b->r;
    load_states(b, first, TAP_RECURRENT_STATE, b->states);
    load_states(b, first, TAP_RECURRENT_MEMORY, b->memories);
    for (int64_t step = 0; step < r->n.steps; step++) {
        tap_recurrent_rows at[MOST_SEQUENCES];
        for (size_t row = 0; row < b->count; row++) {
            at[row] = rows_at(b, first + row, step);
            const size_t place = (size_t)(at[row].x * r->n.directions) + b->direction;
            b->inputs[row] = step < length_of(b, first + row) ? inputs + place * r->width : NULL;
        }
        take_step(b);
        for (size_t row = 0; row < b->count; row++) {
            if (b->inputs[row]) {
                memcpy(tap_floats_out(b->node) + (size_t)at[row].y * r->size,
                       b->states + row * r->size, r->size * sizeof(float));
            }
        }
    }
    store_states(b, first, 1, b->states);
    store_states(b, first, 2, b->memories);
}

static void run_batches(const void *context, size_t begin, size_t end, size_t worker) {
    const tap_work *work = context;
    const recurrent *r = work->state;
    float *inputs = (float *)work->workspace;
    batch b = {r, work->node, .states = inputs + r->input_floats + worker * r->worker_floats};
    b.memories = b.states + MOST_SEQUENCES * r->size;
    b.sums = b.memories + MOST_SEQUENCES * r->size;
    for (size_t item = begin; item < end; item++) {
        const size_t first = item / (size_t)r->n.directions * MOST_SEQUENCES;
        b.direction = item % (size_t)r->n.directions;
        b.count = tap_min_size(MOST_SEQUENCES, (size_t)r->n.batch - first);
        run_batch(&b, first, inputs);
    }
}

static tap_status run(const tap_step *step, tap_environment *environment, void *workspace) {
    const recurrent *r = step->state;
    const tap_work work = {step->node, r, workspace};
    if (tap_optional_input(step->node, TAP_RECURRENT_LENGTHS)) {
        for (int64_t sequence = 0, length = 0; sequence < r->n.batch; sequence++) {
            TAP_TRY(tap_node_blame(step->node, tap_sequence_length(step->node, sequence, &length)));
        }
        memset(tap_floats_out(step->node), 0, tap_tensor_bytes(tap_output(step->node, 0)));
    }
    const size_t blocks = r->weights.panels.matrices * tap_divide_up(r->size, BLOCK_COLUMNS);
    const size_t products = tap_tensor_count(tap_input(step->node, TAP_RECURRENT_X));
    tap_parallel_for(environment->threads, blocks, products * BLOCK_COLUMNS / 16, weigh_inputs,
                     &work);
    tap_parallel_for(environment->threads,
                     (size_t)r->n.directions * tap_divide_up((size_t)r->n.batch, MOST_SEQUENCES),
                     (size_t)r->n.steps * r->width * r->size / 8, run_batches, &work);
    return NULL;
}

static bool accepts(const tap_node *node) {
    if (node->op != &tap_op_lstm && node->op != &tap_op_gru && node->op != &tap_op_rnn) {
        return false;
    }
    const tap_recurrent_params *params = node->params;
    return tap_is_tunable_type(tap_input(node, TAP_RECURRENT_X)->dtype) &&
           tap_tensor_count(tap_input(node, TAP_RECURRENT_X)) &&
           tap_is_constant(node->inputs[TAP_RECURRENT_WEIGHTS]) &&
           tap_is_constant(node->inputs[TAP_RECURRENT_RECURRENCE]) && tap_has_usual_gates(node) &&
           isinf(params->clip) && !params->input_forget &&
           !tap_input_value(node, TAP_RECURRENT_PEEPHOLES);
}

static tap_status pack(const tap_cpu *cpu, const recurrent *r, const tap_value *constant,
                       tap_arena *arena, gate_weights *weights) {
    const tap_environment *environment = cpu->base.environment;
    const size_t depth = (size_t)constant->tensor.shape.dims[2];
    const tap_rhs right = {(size_t)(r->n.directions * r->n.gates),
                           depth,
                           r->size,
                           r->size * depth,
                           1,
                           depth,
                           TAP_ONE_TAP};
    weights->panels = tap_panels_for(cpu, &right, 1, cpu->kernels.floats.panel, false);
    const tap_packing packing = {tap_pack_all_floats, tap_panels_bytes(&weights->panels),
                                 &weights->panels, sizeof weights->panels};
    const void *packed = NULL;
    TAP_TRY(tap_pack_constant(environment->weights, constant, &packing, arena, &packed));
    weights->packed = packed;
    return NULL;
}

static tap_status prepare(const tap_cpu *cpu, tap_arena *arena, tap_step *step) {
    const tap_node *node = step->node;
    if (cpu->base.environment->is_replay) {
        return NULL;
    }
    recurrent *r = TAP_NEW(arena, recurrent, 1);
    TAP_CHECK_ALLOC(r);
    *r = (recurrent){&cpu->kernels, tap_recurrent_sizes_of(node)};
    r->size = (size_t)r->n.size;
    r->width = (size_t)r->n.gates * r->size;
    r->input_floats = (size_t)(r->n.steps * r->n.batch * r->n.directions) * r->width;
    r->worker_floats = tap_odd_stride(MOST_SEQUENCES * (2 * r->size + r->width));
    TAP_TRY(pack(cpu, r, node->inputs[TAP_RECURRENT_WEIGHTS], arena, &r->weights));
    TAP_TRY(pack(cpu, r, node->inputs[TAP_RECURRENT_RECURRENCE], arena, &r->recurrence));
    const size_t threads = tap_threads_count(cpu->base.environment->threads);
    *step = (tap_step){node, "recurrent", run, r,
                       (r->input_floats + threads * r->worker_floats) * sizeof(float)};
    return NULL;
}

const tap_routine tap_routine_recurrent = {
    .accepts = accepts,
    .packed_inputs = TAP_INPUT(TAP_RECURRENT_WEIGHTS) | TAP_INPUT(TAP_RECURRENT_RECURRENCE),
    .prepare = prepare,
};
