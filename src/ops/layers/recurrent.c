// RNN, GRU and LSTM: one loop over directions, sequences and time, around three kinds of cell.

#include "ops/layers/recurrent.h"

#include <string.h>

#include "ops/layers/gate.h"
#include "ops/layers/matmul.h"
#include "ops/rules.h"

enum { Y, FINAL_STATE, FINAL_MEMORY };

// One direction's weights, and the state of one sequence.
typedef struct cell {
    const tap_recurrent_params *params;
    size_t size;
    const tap_gate *activations;
    const double *recurrence; // [gates * size, size]
    const double *recurrence_bias;
    const double *peepholes;
    double *sums; // for each gate, what the step's input adds
    double *state;
    double *memory; // LSTM's cell state, and working room for GRU
} cell;

// The `detail` of an op.
typedef struct cell_kind {
    int64_t gates;
    size_t activation_count;
    const char *activations[TAP_MOST_GATE_KINDS];
    void (*step)(const cell *c);
} cell_kind;

static double recur(const cell *c, size_t row, const double *state) {
    return tap_dot(c->recurrence + row * c->size, state, c->size) + c->recurrence_bias[row];
}

static void add_recurrence(const cell *c, size_t gates) {
    for (size_t row = 0; row < gates * c->size; row++) {
        c->sums[row] += recur(c, row, c->state);
    }
}

static double activate(const cell *c, size_t which, double x) {
    const double clip = c->params->clip;
    return tap_gate_apply(&c->activations[which], fabs(x) > clip ? copysign(clip, x) : x);
}

static void step_rnn(const cell *c) {
    add_recurrence(c, 1);
    for (size_t i = 0; i < c->size; i++) {
        c->state[i] = activate(c, 0, c->sums[i]);
    }
}

static void step_gru(const cell *c) {
    const size_t n = c->size;
    double *update = c->sums;
    double *reset = c->sums + n;
    double *candidate = c->sums + 2 * n;
    add_recurrence(c, 2);
    for (size_t i = 0; i < n; i++) {
        update[i] = activate(c, 0, update[i]);
        reset[i] = activate(c, 0, reset[i]);
        c->memory[i] = reset[i] * c->state[i];
    }
    for (size_t i = 0; i < n; i++) {
        candidate[i] += c->params->linear_before_reset ? reset[i] * recur(c, 2 * n + i, c->state)
                                                       : recur(c, 2 * n + i, c->memory);
    }
    for (size_t i = 0; i < n; i++) {
        c->state[i] = (1 - update[i]) * activate(c, 1, candidate[i]) + update[i] * c->state[i];
    }
}

// Gates and peepholes are stored in the order input, output, forget.
static void step_lstm(const cell *c) {
    const size_t n = c->size;
    add_recurrence(c, 4);
    for (size_t i = 0; i < n; i++) {
        const double *sum = c->sums + i;
        const double *peephole = c->peepholes + i;
        const double old = c->memory[i];
        const double input = activate(c, 0, sum[0] + peephole[0] * old);
        const double forget = c->params->input_forget
                                  ? 1 - input
                                  : activate(c, 0, sum[2 * n] + peephole[2 * n] * old);
        c->memory[i] = forget * old + input * activate(c, 1, sum[3 * n]);
        const double output = activate(c, 0, sum[n] + peephole[n] * c->memory[i]);
        c->state[i] = output * tap_gate_apply(&c->activations[2], c->memory[i]);
    }
}

tap_recurrent_sizes tap_recurrent_sizes_of(const tap_node *node) {
    const tap_recurrent_params *params = node->params;
    const int64_t *dims = tap_input(node, TAP_RECURRENT_X)->shape.dims;
    return (tap_recurrent_sizes){
        .steps = dims[params->layout ? 1 : 0],
        .batch = dims[params->layout ? 0 : 1],
        .directions = params->direction == TAP_BIDIRECTIONAL ? 2 : 1,
        .features = dims[2],
        .size = tap_input(node, TAP_RECURRENT_RECURRENCE)->shape.dims[2],
        .gates = ((const cell_kind *)node->op->detail)->gates,
    };
}

tap_status tap_sequence_length(const tap_node *node, int64_t sequence, int64_t *length) {
    const tap_tensor *lengths = tap_optional_input(node, TAP_RECURRENT_LENGTHS);
    const int64_t steps = tap_recurrent_sizes_of(node).steps;
    *length = lengths ? tap_int_at(lengths, (size_t)sequence) : steps;
    return tap_require_below(node, TAP_RECURRENT_LENGTHS, *length, steps + 1);
}

tap_recurrent_rows tap_recurrent_rows_at(const tap_node *node, int64_t direction, int64_t sequence,
                                         int64_t step, int64_t length) {
    const tap_recurrent_params *params = node->params;
    const tap_recurrent_sizes n = tap_recurrent_sizes_of(node);
    const int64_t t = direction || params->direction == TAP_REVERSE ? length - 1 - step : step;
    if (params->layout) {
        const int64_t x = sequence * n.steps + t;
        return (tap_recurrent_rows){x, x * n.directions + direction,
                                    sequence * n.directions + direction};
    }
    const int64_t state = direction * n.batch + sequence;
    return (tap_recurrent_rows){t * n.batch + sequence, t * n.directions * n.batch + state, state};
}

typedef struct layer {
    tap_recurrent_sizes n;
    tap_gate activations[2][TAP_MOST_GATE_KINDS];
} layer;

tap_status tap_recurrent_activations(const tap_node *node, tap_gate gates[2][TAP_MOST_GATE_KINDS]) {
    const tap_recurrent_params *params = node->params;
    const cell_kind *kind = node->op->detail;
    const tap_strings names = params->activations;
    const size_t each = kind->activation_count;
    const size_t needed = (params->direction == TAP_BIDIRECTIONAL ? 2 : 1) * each;
    TAP_REQUIRE(!names.count || names.count >= needed, "attribute 'activations' needs %zu names",
                needed);
    tap_floats alphas = params->activation_alpha;
    tap_floats betas = params->activation_beta;
    for (size_t i = 0; i < needed; i++) {
        const char *name = names.count ? names.at[i] : kind->activations[i % each];
        TAP_TRY(tap_gate_find(name, &alphas, &betas, &gates[i / each][i % each]));
    }
    return NULL;
}

static tap_status describe(const tap_node *node, layer *l) {
    TAP_TRY(tap_require_rank(node, TAP_RECURRENT_X, 3, 3));
    TAP_TRY(tap_require_rank(node, TAP_RECURRENT_RECURRENCE, 3, 3));
    l->n = tap_recurrent_sizes_of(node);
    return tap_recurrent_activations(node, l->activations);
}

static tap_status infer(const tap_node *node) {
    const tap_recurrent_params *params = node->params;
    const cell_kind *kind = node->op->detail;
    layer l = {0};
    TAP_TRY(describe(node, &l));
    TAP_REQUIRE(!params->hidden_size || params->hidden_size == l.n.size,
                "'hidden_size' is %lld, but '%s' is for %lld", (long long)params->hidden_size,
                node->inputs[TAP_RECURRENT_RECURRENCE]->name, (long long)l.n.size);
    TAP_REQUIRE(params->clip > 0, "attribute 'clip' must be positive");
    for (size_t i = TAP_RECURRENT_BIAS; i < node->input_count; i++) {
        TAP_TRY(i == TAP_RECURRENT_LENGTHS ? NULL
                                           : tap_require_same_type(node, i, TAP_RECURRENT_X));
    }
    const int64_t rows = kind->gates * l.n.size;
    const tap_shape state = params->layout ? (tap_shape){3, {l.n.batch, l.n.directions, l.n.size}}
                                           : (tap_shape){3, {l.n.directions, l.n.batch, l.n.size}};
    const tap_shape y = params->layout
                            ? (tap_shape){4, {l.n.batch, l.n.steps, l.n.directions, l.n.size}}
                            : (tap_shape){4, {l.n.steps, l.n.directions, l.n.batch, l.n.size}};
    TAP_TRY(tap_require_dims(node, TAP_RECURRENT_WEIGHTS,
                             (tap_shape){3, {l.n.directions, rows, l.n.features}}));
    TAP_TRY(tap_require_dims(node, TAP_RECURRENT_RECURRENCE,
                             (tap_shape){3, {l.n.directions, rows, l.n.size}}));
    TAP_TRY(tap_require_dims(node, TAP_RECURRENT_BIAS, (tap_shape){2, {l.n.directions, 2 * rows}}));
    TAP_TRY(tap_require_count(node, TAP_RECURRENT_LENGTHS, (size_t)l.n.batch));
    TAP_TRY(tap_require_dims(node, TAP_RECURRENT_STATE, state));
    TAP_TRY(tap_require_dims(node, TAP_RECURRENT_MEMORY, state));
    TAP_TRY(tap_require_dims(node, TAP_RECURRENT_PEEPHOLES,
                             (tap_shape){2, {l.n.directions, 3 * l.n.size}}));
    for (size_t i = 0; i < node->output_count; i++) {
        tap_declare(node, i, tap_input(node, TAP_RECURRENT_X)->dtype, i == Y ? &y : &state);
    }
    return NULL;
}

// The node's operands in doubles, with zeros for those that it leaves out.
typedef struct operands {
    const double *x;
    const double *weights;
    const double *recurrence;
    const double *bias;
    const double *peepholes;
    double *states;
    double *memories;
    double *sums;
    double *y;
} operands;

static void run_sequence(const tap_node *node, const layer *l, const operands *o, int64_t direction,
                         int64_t b, int64_t length) {
    const tap_recurrent_params *params = node->params;
    const cell_kind *kind = node->op->detail;
    const int64_t rows = kind->gates * l->n.size;
    const int64_t slot = tap_recurrent_rows_at(node, direction, b, 0, length).state;
    const double *weights = o->weights + direction * rows * l->n.features;
    const double *bias = o->bias + direction * 2 * rows;
    const cell c = {
        .params = params,
        .size = (size_t)l->n.size,
        .activations = l->activations[direction],
        .recurrence = o->recurrence + direction * rows * l->n.size,
        .recurrence_bias = bias + rows,
        .peepholes = o->peepholes + direction * 3 * l->n.size,
        .sums = o->sums,
        .state = o->states + slot * l->n.size,
        .memory = o->memories + slot * l->n.size,
    };
    for (int64_t step = 0; step < length; step++) {
        const tap_recurrent_rows at = tap_recurrent_rows_at(node, direction, b, step, length);
        for (int64_t row = 0; row < rows; row++) {
            c.sums[row] = bias[row] + tap_dot(weights + row * l->n.features,
                                              o->x + at.x * l->n.features, (size_t)l->n.features);
        }
        kind->step(&c);
        memcpy(o->y + at.y * l->n.size, c.state, c.size * sizeof *c.state);
    }
    // ONNX leaves the final state of an empty sequence open. ONNX Runtime gives zeros.
    if (!length) {
        memset(c.state, 0, c.size * sizeof *c.state);
        memset(c.memory, 0, c.size * sizeof *c.memory);
    }
}

static tap_status evaluate(const tap_node *node, tap_arena *scratch) {
    const cell_kind *kind = node->op->detail;
    layer l = {0};
    TAP_TRY(describe(node, &l));
    const size_t units = (size_t)(l.n.directions * l.n.size);
    const operands o = {
        .x = tap_tensor_doubles(tap_input(node, TAP_RECURRENT_X), scratch),
        .weights = tap_tensor_doubles(tap_input(node, TAP_RECURRENT_WEIGHTS), scratch),
        .recurrence = tap_tensor_doubles(tap_input(node, TAP_RECURRENT_RECURRENCE), scratch),
        .bias = tap_doubles_or_zeros(node, TAP_RECURRENT_BIAS, 2 * (size_t)kind->gates * units,
                                     scratch),
        .peepholes = tap_doubles_or_zeros(node, TAP_RECURRENT_PEEPHOLES, 3 * units, scratch),
        .states =
            tap_doubles_or_zeros(node, TAP_RECURRENT_STATE, (size_t)l.n.batch * units, scratch),
        .memories =
            tap_doubles_or_zeros(node, TAP_RECURRENT_MEMORY, (size_t)l.n.batch * units, scratch),
        .sums = TAP_NEW(scratch, double, (size_t)(kind->gates * l.n.size)),
        .y = TAP_NEW(scratch, double, tap_tensor_count(tap_output(node, Y))),
    };
    TAP_CHECK_ALLOC(o.x && o.weights && o.recurrence && o.bias && o.peepholes && o.states &&
                    o.memories && o.sums && o.y);
    for (int64_t b = 0; b < l.n.batch; b++) {
        int64_t length = 0;
        TAP_TRY(tap_sequence_length(node, b, &length));
        for (int64_t direction = 0; direction < l.n.directions; direction++) {
            run_sequence(node, &l, &o, direction, b, length);
        }
    }
    const double *results[] = {[Y] = o.y, [FINAL_STATE] = o.states, [FINAL_MEMORY] = o.memories};
    for (size_t i = 0; i < TAP_COUNT_OF(results) && i < node->output_count; i++) {
        tap_set_doubles(tap_output(node, i), results[i]);
    }
    return NULL;
}

static const char *const direction_names[] = {"forward", "reverse", "bidirectional", NULL};

#define FIELDS                                                                                     \
    TAP_FIELD(tap_recurrent_params, activations),                                                  \
        TAP_FIELD(tap_recurrent_params, activation_alpha),                                         \
        TAP_FIELD(tap_recurrent_params, activation_beta), TAP_FIELD(tap_recurrent_params, clip),   \
        TAP_CHOICE_FIELD(tap_recurrent_params, direction, direction_names),                        \
        TAP_FIELD(tap_recurrent_params, hidden_size), TAP_FIELD(tap_recurrent_params, layout)

#define RECURRENT TAP_RECURRENT_PARAMS, .infer = infer, .evaluate = evaluate

const tap_field tap_lstm_fields[] = {FIELDS, TAP_FIELD(tap_recurrent_params, input_forget), {0}};

const tap_op tap_op_rnn = {
    .name = "RNN",
    .inputs = {3, 6},
    .outputs = {1, 2},
    .fields = (const tap_field[]){FIELDS, {0}},
    .detail = &(const cell_kind){1, 1, {"Tanh"}, step_rnn},
    RECURRENT,
};
const tap_op tap_op_gru = {
    .name = "GRU",
    .inputs = {3, 6},
    .outputs = {1, 2},
    .fields =
        (const tap_field[]){FIELDS, TAP_FIELD(tap_recurrent_params, linear_before_reset), {0}},
    .detail = &(const cell_kind){3, 2, {"Sigmoid", "Tanh"}, step_gru},
    RECURRENT,
};
const tap_op tap_op_lstm = {
    .name = "LSTM",
    .inputs = {3, 8},
    .outputs = {1, 3},
    .fields = tap_lstm_fields,
    .detail = &(const cell_kind){4, 3, {"Sigmoid", "Tanh", "Tanh"}, step_lstm},
    RECURRENT,
};
