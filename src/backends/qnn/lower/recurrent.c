// RNN, GRU and LSTM, unrolled over time. That serves all three, with weights that need not be
// constant.

#include "ops/layers/recurrent.h"
#include "backends/qnn/compose/moves.h"
#include "backends/qnn/lowering.h"

enum { X, WEIGHTS, RECURRENCE, BIAS, LENGTHS, INITIAL_STATE, INITIAL_MEMORY, PEEPHOLES };
enum { Y, FINAL_STATE, FINAL_MEMORY, OUTPUTS };
enum { MOST_GATES = 4, MOST_STEPS = 256 };

// In FP16, Sigmoid and Tanh are 1 from well below this. A clamp here changes nothing, except that
// HTP cannot fuse them with the product before.
#define SATURATED 100

#define ADD "ElementWiseAdd"
#define MULTIPLY "ElementWiseMultiply"

typedef struct gate {
    tap_value *inflow;     // [steps * batch, size]: the input's part of the sum
    tap_value *recurrence; // [size, size]
    tap_value *bias;       // of the recurrence; NULL if there is none
    tap_value *peephole;   // likewise
} gate;

// One direction of the layer.
typedef struct cell {
    tap_qnn_builder *b;
    const tap_recurrent_params *params;
    int64_t steps;
    int64_t batch;
    int64_t size;
    int64_t direction;
    int64_t time;
    gate gates[MOST_GATES];
    tap_value *state; // [batch, size]
    tap_value *memory;
} cell;

static const char *refuses_recurrent(const tap_node *node) {
    const tap_recurrent_params *params = node->params;
    if (params->activations.count || isfinite(params->clip) || params->input_forget) {
        return "only its default activations are lowered";
    }
    if (tap_input_value(node, LENGTHS)) {
        return "its sequences have their own lengths";
    }
    const int64_t steps = tap_input(node, X)->shape.dims[params->layout ? 1 : 0];
    return steps > MOST_STEPS ? "it has too many steps to unroll" : NULL;
}

// Part `index` of an input that is a row of parts in `shape`, or NULL if the input is left out.
static tap_status part_of(const cell *c, size_t input, int64_t index, tap_shape shape,
                          tap_value **part) {
    *part = tap_input_value(c->b->node, input);
    if (!*part) {
        return NULL;
    }
    const int64_t length = (int64_t)tap_shape_count(&shape);
    const tap_tensor *whole = &(*part)->tensor;
    const int64_t each = (int64_t)tap_shape_span(&whole->shape, 1, whole->shape.rank) / length;
    index += c->direction * each;
    if (tap_is_constant(*part)) {
        const tap_view view = {whole->dtype, whole->data, index * length, {shape.dims[1], 1}};
        return tap_qnn_constant(c->b, "part", &shape, view, part);
    }
    tap_chain chain = tap_chain_from(c->b, *part);
    chain.shape = (tap_shape){2, {whole->shape.dims[0] * each, length}};
    TAP_TRY(tap_chain_slice(&chain, 0, index, 1, 1));
    chain.shape = shape;
    return tap_chain_result(&chain, part);
}

// Multiplies by the transpose of `weights`, and adds the bias if there is one.
static tap_status project(tap_chain *chain, tap_value *weights, tap_value *bias) {
    const tap_qnn_op op = {"MatMul",
                           {NULL, weights},
                           NULL,
                           {TAP_QNN_SCALAR("transpose_in0", TAP_BOOL, false),
                            TAP_QNN_SCALAR("transpose_in1", TAP_BOOL, true)}};
    TAP_TRY(tap_chain_add_along(chain, &op, 1, weights->tensor.shape.dims[0]));
    return bias ? tap_chain_apply(chain, ADD, bias) : NULL;
}

static tap_status prepare_gates(cell *c, tap_value *tokens) {
    const int64_t count = tap_input(c->b->node, RECURRENCE)->shape.dims[1] / c->size;
    const int64_t features = tokens->tensor.shape.dims[1];
    const tap_shape row = {2, {1, c->size}};
    for (int64_t i = 0; i < count; i++) {
        gate *g = &c->gates[i];
        tap_value *weights = NULL;
        tap_value *bias = NULL;
        TAP_TRY(part_of(c, WEIGHTS, i, (tap_shape){2, {c->size, features}}, &weights));
        TAP_TRY(part_of(c, RECURRENCE, i, (tap_shape){2, {c->size, c->size}}, &g->recurrence));
        TAP_TRY(part_of(c, BIAS, i, row, &bias));
        TAP_TRY(part_of(c, BIAS, count + i, row, &g->bias));
        if (i + 1 < MOST_GATES) {
            TAP_TRY(part_of(c, PEEPHOLES, i, row, &g->peephole));
        }
        tap_chain inflow = tap_chain_from(c->b, tokens);
        TAP_TRY(project(&inflow, weights, bias));
        TAP_TRY(tap_chain_result(&inflow, &g->inflow));
    }
    return NULL;
}

static tap_status initial(const cell *c, size_t input, tap_value **value) {
    *value = tap_input_value(c->b->node, input);
    const tap_shape shape = {2, {c->batch, c->size}};
    if (!*value) {
        return tap_qnn_filled(c->b, "zeros", TAP_FLOAT32, &shape, 0, value);
    }
    tap_chain chain = tap_chain_from(c->b, *value);
    TAP_TRY(tap_chain_slice(&chain, c->params->layout ? 1 : 0, c->direction, 1, 1));
    chain.shape = shape;
    return tap_chain_result(&chain, value);
}

// `right` is NULL for a unary op.
static tap_status compute(const cell *c, const char *type, tap_value *left, tap_value *right,
                          tap_value **result) {
    TAP_TRY(tap_qnn_like(c->b, type, TAP_FLOAT32, left, result));
    return tap_qnn_add(c->b, &(tap_qnn_op){type, {left, right}, *result});
}

// Adds the present step's inflow and any peephole to a sum, and activates it.
static tap_status activate(const cell *c, const gate *g, const char *type, tap_chain *sum,
                           tap_value **result) {
    tap_value *term = NULL;
    tap_chain inflow = tap_chain_from(c->b, g->inflow);
    TAP_TRY(tap_chain_slice(&inflow, 0, c->time * c->batch, 1, c->batch));
    TAP_TRY(tap_chain_result(&inflow, &term));
    TAP_TRY(tap_chain_apply(sum, ADD, term));
    if (g->peephole) {
        TAP_TRY(compute(c, MULTIPLY, c->memory, g->peephole, &term));
        TAP_TRY(tap_chain_apply(sum, ADD, term));
    }
    if (tap_needs_workaround(&c->b->environment->options, TAP_SEPARATE_GATES, c->b->node)) {
        TAP_TRY(tap_chain_apply_number(sum, "ElementWiseMinimum", SATURATED));
    }
    TAP_TRY(tap_chain_apply(sum, type, NULL));
    return tap_chain_result(sum, result);
}

static tap_status open_gate(const cell *c, int which, const char *type, tap_value **result) {
    const gate *g = &c->gates[which];
    tap_chain sum = tap_chain_from(c->b, c->state);
    TAP_TRY(project(&sum, g->recurrence, g->bias));
    return activate(c, g, type, &sum, result);
}

static tap_status step_gru(cell *c) {
    enum { UPDATE, RESET, CANDIDATE };
    const gate *g = &c->gates[CANDIDATE];
    tap_value *update = NULL;
    tap_value *reset = NULL;
    tap_value *candidate = NULL;
    TAP_TRY(open_gate(c, UPDATE, "Sigmoid", &update));
    TAP_TRY(open_gate(c, RESET, "Sigmoid", &reset));
    tap_chain sum = tap_chain_from(c->b, c->state);
    if (c->params->linear_before_reset) {
        TAP_TRY(project(&sum, g->recurrence, g->bias));
        TAP_TRY(tap_chain_apply(&sum, MULTIPLY, reset));
    } else {
        TAP_TRY(tap_chain_apply(&sum, MULTIPLY, reset));
        TAP_TRY(project(&sum, g->recurrence, g->bias));
    }
    TAP_TRY(activate(c, g, "Tanh", &sum, &candidate));
    tap_chain state = tap_chain_from(c->b, c->state);
    TAP_TRY(tap_chain_apply(&state, "ElementWiseSubtract", candidate));
    TAP_TRY(tap_chain_apply(&state, MULTIPLY, update));
    TAP_TRY(tap_chain_apply(&state, ADD, candidate));
    return tap_chain_result(&state, &c->state);
}

static tap_status step_lstm(cell *c) {
    enum { INPUT, OUTPUT, FORGET, CANDIDATE };
    tap_value *opened[MOST_GATES] = {0};
    tap_value *gained = NULL;
    tap_value *kept = NULL;
    tap_value *squashed = NULL;
    TAP_TRY(open_gate(c, INPUT, "Sigmoid", &opened[INPUT]));
    TAP_TRY(open_gate(c, FORGET, "Sigmoid", &opened[FORGET]));
    TAP_TRY(open_gate(c, CANDIDATE, "Tanh", &opened[CANDIDATE]));
    TAP_TRY(compute(c, MULTIPLY, opened[INPUT], opened[CANDIDATE], &gained));
    TAP_TRY(compute(c, MULTIPLY, opened[FORGET], c->memory, &kept));
    TAP_TRY(compute(c, ADD, kept, gained, &c->memory));
    // Its peephole sees the new memory.
    TAP_TRY(open_gate(c, OUTPUT, "Sigmoid", &opened[OUTPUT]));
    TAP_TRY(compute(c, "Tanh", c->memory, NULL, &squashed));
    return compute(c, MULTIPLY, opened[OUTPUT], squashed, &c->state);
}

static tap_status step(cell *c) {
    if (c->b->node->op == &tap_op_rnn) {
        return open_gate(c, 0, "Tanh", &c->state);
    }
    return c->b->node->op == &tap_op_gru ? step_gru(c) : step_lstm(c);
}

// Joins matrices [batch, size] into an output, whose layout may put the batch first.
static tap_status write_output(const cell *c, tap_values matrices, tap_value *output) {
    const int axis = c->params->layout ? 1 : 0;
    tap_shape shape = {2, {c->batch, c->size}};
    shape.dims[axis] *= (int64_t)matrices.count;
    const tap_qnn_op op = {"Concat", .params = {TAP_QNN_SCALAR("axis", TAP_UINT32, axis)}};
    tap_chain chain = tap_chain_join(c->b, &op, matrices, shape);
    return tap_chain_end(&chain, output);
}

// The input as [steps * batch, features].
static tap_status list_tokens(cell *c, tap_value **tokens) {
    tap_chain x = tap_chain_from(c->b, c->b->node->inputs[X]);
    if (c->params->layout) {
        TAP_TRY(tap_chain_transpose(&x, (const int[]){1, 0, 2}));
    }
    c->steps = x.shape.dims[0];
    c->batch = x.shape.dims[1];
    x.shape = (tap_shape){2, {c->steps * c->batch, x.shape.dims[2]}};
    return tap_chain_result(&x, tokens);
}

static tap_status lower_recurrent(tap_qnn_builder *b, const tap_lowering *self) {
    (void)self;
    const tap_node *node = b->node;
    const tap_shape *recurrence = &tap_input(node, RECURRENCE)->shape;
    const int64_t directions = recurrence->dims[0];
    cell c = {b, node->params, .size = recurrence->dims[2]};
    tap_value *tokens = NULL;
    TAP_TRY(list_tokens(&c, &tokens));
    tap_value **sequence = TAP_NEW(&b->scratch, tap_value *, (size_t)(c.steps * directions));
    TAP_CHECK_ALLOC(sequence);
    tap_value *states[2] = {0};
    tap_value *memories[2] = {0};
    for (; c.direction < directions; c.direction++) {
        const bool is_backward = c.direction || c.params->direction == TAP_REVERSE;
        TAP_TRY(prepare_gates(&c, tokens));
        TAP_TRY(initial(&c, INITIAL_STATE, &c.state));
        TAP_TRY(initial(&c, INITIAL_MEMORY, &c.memory));
        for (int64_t i = 0; i < c.steps; i++) {
            c.time = is_backward ? c.steps - 1 - i : i;
            TAP_TRY(step(&c));
            sequence[c.time * directions + c.direction] = c.state;
        }
        states[c.direction] = c.state;
        memories[c.direction] = c.memory;
    }
    const tap_values results[OUTPUTS] = {
        [Y] = {sequence, (size_t)(c.steps * directions)},
        [FINAL_STATE] = {states, (size_t)directions},
        [FINAL_MEMORY] = {memories, (size_t)directions},
    };
    for (size_t i = 0; i < OUTPUTS && i < node->output_count; i++) {
        TAP_TRY(write_output(&c, results[i], node->outputs[i]));
    }
    return NULL;
}

const tap_lowering tap_recurrent_lowerings[] = {
    {&tap_op_rnn, NULL, lower_recurrent, refuses_recurrent, .gives_several = true},
    {&tap_op_gru, NULL, lower_recurrent, refuses_recurrent, .gives_several = true},
    {&tap_op_lstm, NULL, lower_recurrent, refuses_recurrent, .gives_several = true},
    {0},
};
