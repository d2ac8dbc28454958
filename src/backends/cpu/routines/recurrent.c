// RNN, GRU and LSTM. What the inputs add to the gates is one product for all steps. Then each task
// takes a few sequences through time in one direction.

#include <string.h>

#include "backends/cpu/recurrent/cells.h"
#include "ops/quantized/quantized_lstm.h"

enum { BLOCK_COLUMNS = 64 };

static void weigh_inputs(const void *context, size_t begin, size_t end, size_t worker) {
    (void)worker;
    const tap_work *work = context;
    const tap_recurrent *r = work->state;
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
            .epilogue.bias = tap_gate_bias(r, offset / r->width, false, offset % r->width),
        };
        tap_multiply_gate(r->kernels, &r->weights, gate, column, job);
    }
}

// `run` has checked the lengths.
static int64_t length_of(const tap_sequences *b, size_t sequence) {
    const tap_tensor *lengths = tap_optional_input(b->r->node, TAP_RECURRENT_LENGTHS);
    return lengths ? tap_int_at(lengths, sequence) : b->r->n.steps;
}

static tap_recurrent_rows rows_at(const tap_sequences *b, size_t sequence, int64_t step) {
    return tap_recurrent_rows_at(b->r->node, (int64_t)b->direction, (int64_t)sequence, step,
                                 length_of(b, sequence));
}

// An empty sequence starts, and so ends, with zeros.
static void load_states(const tap_sequences *b, size_t first, size_t input, float *states) {
    const size_t size = b->r->size;
    const float *given = tap_floats_in(b->r->node, input);
    memset(states, 0, b->count * size * sizeof *states);
    for (size_t row = 0; given && row < b->count; row++) {
        if (length_of(b, first + row)) {
            memcpy(states + row * size, given + (size_t)rows_at(b, first + row, 0).state * size,
                   size * sizeof *states);
        }
    }
}

static void store_states(const tap_sequences *b, size_t first, size_t output, const float *states) {
    const size_t size = b->r->size;
    const tap_tensor *y = tap_optional_output(b->r->node, output);
    for (size_t row = 0; y && row < b->count; row++) {
        memcpy((float *)y->data + (size_t)rows_at(b, first + row, 0).state * size,
               states + row * size, size * sizeof *states);
    }
}

static void run_batch(tap_sequences *b, size_t first, const float *inputs) {
    const tap_recurrent *r = b->r;
    load_states(b, first, TAP_RECURRENT_STATE, b->states);
    load_states(b, first, TAP_RECURRENT_MEMORY, b->memories);
    for (int64_t step = 0; step < r->n.steps; step++) {
        tap_recurrent_rows at[TAP_MOST_SEQUENCES];
        for (size_t row = 0; row < b->count; row++) {
            at[row] = rows_at(b, first + row, step);
            const size_t place = (size_t)(at[row].x * r->n.directions) + b->direction;
            b->inputs[row] = step < length_of(b, first + row) ? inputs + place * r->width : NULL;
        }
        tap_take_step(b);
        for (size_t row = 0; row < b->count; row++) {
            if (b->inputs[row]) {
                memcpy(tap_floats_out(b->r->node) + (size_t)at[row].y * r->size,
                       b->states + row * r->size, r->size * sizeof(float));
            }
        }
    }
    store_states(b, first, 1, b->states);
    store_states(b, first, 2, b->memories);
}

static void run_batches(const void *context, size_t begin, size_t end, size_t worker) {
    const tap_work *work = context;
    const tap_recurrent *r = work->state;
    float *inputs = (float *)work->workspace;
    tap_sequences b = {r, .states = inputs + r->input_floats + worker * r->worker_floats};
    b.memories = b.states + TAP_MOST_SEQUENCES * r->size;
    b.sums = b.memories + TAP_MOST_SEQUENCES * r->size;
    for (size_t item = begin; item < end; item++) {
        const size_t first = item / (size_t)r->n.directions * TAP_MOST_SEQUENCES;
        b.direction = item % (size_t)r->n.directions;
        b.count = tap_min_size(TAP_MOST_SEQUENCES, (size_t)r->n.batch - first);
        run_batch(&b, first, inputs);
    }
}

static tap_status run(const tap_step *step, tap_environment *environment, void *workspace) {
    const tap_recurrent *r = step->state;
    const tap_work work = {r->node, r, workspace};
    if (tap_optional_input(r->node, TAP_RECURRENT_LENGTHS)) {
        for (int64_t sequence = 0, length = 0; sequence < r->n.batch; sequence++) {
            TAP_TRY(tap_node_blame(r->node, tap_sequence_length(r->node, sequence, &length)));
        }
        memset(tap_floats_out(r->node), 0, tap_tensor_bytes(tap_output(r->node, 0)));
    }
    const size_t blocks = r->weights.panels.matrices * tap_divide_up(r->size, BLOCK_COLUMNS);
    const size_t products = tap_tensor_count(tap_input(r->node, TAP_RECURRENT_X));
    tap_parallel_for(environment->threads, blocks, products * BLOCK_COLUMNS / 16, weigh_inputs,
                     &work);
    tap_parallel_for(environment->threads,
                     (size_t)r->n.directions *
                         tap_divide_up((size_t)r->n.batch, TAP_MOST_SEQUENCES),
                     (size_t)r->n.steps * r->width * r->size / 8, run_batches, &work);
    return NULL;
}

static bool is_quantized(const tap_node *node) {
    return node->op == &tap_op_dynamic_quantize_lstm;
}

static bool accepts(const tap_node *node) {
    const tap_op *op = node->op;
    return (op == &tap_op_lstm || op == &tap_op_gru || op == &tap_op_rnn ||
            (is_quantized(node) && tap_inputs_are_constant(node, TAP_LSTM_INPUTS))) &&
           tap_is_tunable_type(tap_input(node, TAP_RECURRENT_X)->dtype) &&
           tap_tensor_count(tap_input(node, TAP_RECURRENT_X)) &&
           tap_is_constant(node->inputs[TAP_RECURRENT_WEIGHTS]) &&
           tap_is_constant(node->inputs[TAP_RECURRENT_RECURRENCE]);
}

// The codes are [direction][depth][gate and column]. Their scales and zero points have an element
// for each direction, or for each of its columns too.
static void pack_codes_as_floats(const tap_packing *packing, const tap_tensor *codes,
                                 void *packed) {
    const tap_panels *panels = packing->packing_key;
    const size_t width = (size_t)codes->shape.dims[2];
    const size_t size = panels->source.columns;
    for (size_t panel = packing->begin; panel < packing->end; panel++) {
        float *steps = memset((char *)packed + panel * panels->bytes, 0, panels->bytes);
        const size_t first = panel % panels->count * panels->layout.nr;
        for (size_t c = 0; c < tap_min_size(panels->layout.nr, size - first); c++) {
            const size_t column = panel / panels->count * size + first + c;
            double encoding[2];
            for (size_t i = 0; i < 2; i++) {
                const tap_tensor *given = &packing->extra_inputs[i]->tensor;
                encoding[i] = tap_real_at(given, given->shape.rank == 1 ? column / width : column);
            }
            for (size_t k = 0; k < panels->k_steps; k++) {
                const double code = tap_real_at(
                    codes, (column / width * panels->k_steps + k) * width + column % width);
                steps[k * panels->layout.nr + c] = (float)((code - encoding[1]) * encoding[0]);
            }
        }
    }
}

static tap_status pack(const tap_cpu *cpu, const tap_recurrent *r, const tap_node *node,
                       size_t input, tap_arena *arena, tap_gate_weights *weights) {
    const size_t depth = (size_t)tap_input(r->node, input)->shape.dims[2];
    const size_t gates = (size_t)(r->n.directions * r->n.gates);
    const tap_rhs right = {gates, depth, r->size, r->size * depth, 1, depth, TAP_ONE_TAP};
    weights->panels = tap_panels_for(cpu, &right, 1, cpu->kernels.floats.panel, false);
    tap_packing packing = {tap_pack_all_floats, tap_panels_bytes(&weights->panels),
                           &weights->panels, sizeof weights->panels,
                           .parts = weights->panels.matrices * weights->panels.count};
    if (is_quantized(node)) {
        packing.pack = pack_codes_as_floats;
        packing.extra_inputs[0] = node->inputs[tap_lstm_scale_input(input)];
        packing.extra_inputs[1] = node->inputs[tap_lstm_scale_input(input) + 1];
    }
    const void *packed = NULL;
    TAP_TRY(
        tap_pack_constant(cpu->base.environment, node->inputs[input], &packing, arena, &packed));
    weights->packed = packed;
    return NULL;
}

static tap_status prepare(const tap_cpu *cpu, tap_arena *arena, tap_step *step) {
    const tap_node *node = step->node;
    if (cpu->base.environment->is_replay) {
        return NULL;
    }
    tap_recurrent *r = TAP_NEW(arena, tap_recurrent, 1);
    TAP_CHECK_ALLOC(r);
    *r = (tap_recurrent){&cpu->kernels, node};
    if (is_quantized(node)) {
        tap_float_lstm *lstm = TAP_NEW(arena, tap_float_lstm, 1);
        TAP_CHECK_ALLOC(lstm);
        tap_float_lstm_for(node, lstm);
        r->node = &lstm->node;
    }
    TAP_TRY(tap_recurrent_activations(r->node, r->activations));
    r->n = tap_recurrent_sizes_of(r->node);
    r->size = (size_t)r->n.size;
    r->width = (size_t)r->n.gates * r->size;
    r->input_floats = (size_t)(r->n.steps * r->n.batch * r->n.directions) * r->width;
    r->worker_floats = tap_odd_stride(TAP_MOST_SEQUENCES * (2 * r->size + r->width));
    TAP_TRY(pack(cpu, r, node, TAP_RECURRENT_WEIGHTS, arena, &r->weights));
    TAP_TRY(pack(cpu, r, node, TAP_RECURRENT_RECURRENCE, arena, &r->recurrence));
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
