// RNN, GRU and LSTM, unrolled over time. That serves all three, with weights that need not be
// constant.

#include "ops/layers/recurrent.h"
#include "backends/qnn/builder/algebra.h"
#include "backends/qnn/builder/along.h"
#include "backends/qnn/builder/indices.h"
#include "backends/qnn/lower/pointwise.h"
#include "ops/quantized/quantized_lstm.h"

enum { X, WEIGHTS, RECURRENCE, BIAS, LENGTHS, INITIAL_STATE, INITIAL_MEMORY, PEEPHOLES };
enum { Y, FINAL_STATE, FINAL_MEMORY, OUTPUTS };
enum { OF_GATES, OF_CANDIDATE, OF_MEMORY }; // the activations, in the order of the attribute
enum { MOST_GATES = 4, MOST_STEPS = 256 };

typedef struct gate {
    tap_expr *inflow;     // [steps * batch, size]: the input's part of the sum
    tap_expr *recurrence; // [size, size]
    tap_expr *bias;       // of the recurrence; NULL if there is none
    tap_expr *peephole;   // likewise
} gate;

// One direction of the layer.
typedef struct cell {
    tap_qnn_builder *b;
    const tap_node *layer; // the node, or the same with its weights dequantised
    const tap_recurrent_params *params;
    int64_t steps;
    int64_t batch;
    int64_t size;
    int64_t direction;
    int64_t time;
    tap_gate activations[2][TAP_MOST_GATE_KINDS]; // by direction
    gate gates[MOST_GATES];
    tap_expr *lengths; // [batch, 1]; NULL if every sequence is whole
    tap_expr *state;   // [batch, size]
    tap_expr *memory;
} cell;

static const char *refuses_recurrent(const tap_node *node) {
    const tap_recurrent_params *params = node->params;
    const int64_t steps = tap_input(node, X)->shape.dims[params->layout ? 1 : 0];
    return steps > MOST_STEPS ? "it has too many steps to unroll" : NULL;
}

// Part `index` of an input that is a row of parts in `shape`, or NULL if the input is left out.
static tap_status part_of(const cell *c, size_t input, int64_t index, tap_shape shape,
                          tap_expr **part) {
    const tap_tensor *whole = tap_optional_input(c->layer, input);
    *part = tap_operand(c->b, input);
    if (!whole) {
        return NULL;
    }
    const int64_t length = (int64_t)tap_shape_count(&shape);
    const int64_t each = (int64_t)tap_shape_span(&whole->shape, 1, whole->shape.rank) / length;
    index += c->direction * each;
    if (!tap_is_constant(c->layer->inputs[input])) {
        tap_expr *rows = tap_viewed(*part, (tap_shape){2, {whole->shape.dims[0] * each, length}});
        *part = tap_viewed(tap_sliced(rows, 0, index, 1), shape);
        return NULL;
    }
    const tap_view view = {whole->dtype, whole->data, index * length, {shape.dims[1], 1}};
    tap_value *constant = NULL;
    TAP_TRY(tap_qnn_constant(c->b, "part", &shape, view, &constant));
    *part = tap_expr_of(c->b, constant);
    return NULL;
}

// Multiplies by the transpose of `weights`, and adds the bias if there is one.
static tap_expr *projected(tap_expr *x, tap_expr *weights, tap_expr *bias) {
    tap_expr *product = tap_matrix_product(x, weights, true);
    return bias ? tap_plus(product, bias) : product;
}

static tap_status prepare_gates(cell *c, tap_expr *tokens) {
    const int64_t count = tap_input(c->layer, RECURRENCE)->shape.dims[1] / c->size;
    const int64_t features = tap_input(c->layer, X)->shape.dims[2];
    const tap_shape row = {2, {1, c->size}};
    for (int64_t i = 0; i < count; i++) {
        gate *g = &c->gates[i];
        tap_expr *weights = NULL;
        tap_expr *bias = NULL;
        TAP_TRY(part_of(c, WEIGHTS, i, (tap_shape){2, {c->size, features}}, &weights));
        TAP_TRY(part_of(c, RECURRENCE, i, (tap_shape){2, {c->size, c->size}}, &g->recurrence));
        TAP_TRY(part_of(c, BIAS, i, row, &bias));
        TAP_TRY(part_of(c, BIAS, count + i, row, &g->bias));
        if (i + 1 < MOST_GATES) {
            TAP_TRY(part_of(c, PEEPHOLES, i, row, &g->peephole));
        }
        g->inflow = projected(tokens, weights, bias);
    }
    return NULL;
}

static tap_expr *initial(const cell *c, size_t input) {
    const tap_shape shape = {2, {c->batch, c->size}};
    tap_expr *given = tap_operand(c->b, input);
    if (!given) {
        return tap_repeated(tap_operand(c->b, X), shape, 0);
    }
    return tap_viewed(tap_sliced(given, c->params->layout ? 1 : 0, c->direction, 1), shape);
}

static tap_expr *applied(const cell *c, int which, tap_expr *x) {
    const tap_gate *activation = &c->activations[c->direction][which];
    return tap_activated(activation->op, &activation->params, x);
}

// Adds the present step's inflow and any peephole to a sum, and activates it.
static tap_expr *activated(const cell *c, const gate *g, int activation, tap_expr *sum) {
    sum = tap_plus(sum, tap_sliced(g->inflow, 0, c->time * c->batch, c->batch));
    if (g->peephole) {
        sum = tap_plus(sum, tap_times(c->memory, g->peephole));
    }
    const double clip = c->params->clip;
    return applied(c, activation, isfinite(clip) ? tap_clamped(sum, -clip, clip) : sum);
}

static tap_expr *opened(const cell *c, int which, int activation) {
    const gate *g = &c->gates[which];
    return activated(c, g, activation, projected(c->state, g->recurrence, g->bias));
}

static void step_gru(cell *c) {
    enum { UPDATE, RESET, CANDIDATE };
    const gate *g = &c->gates[CANDIDATE];
    tap_expr *reset = opened(c, RESET, OF_GATES);
    tap_expr *sum = c->params->linear_before_reset
                        ? tap_times(projected(c->state, g->recurrence, g->bias), reset)
                        : projected(tap_times(c->state, reset), g->recurrence, g->bias);
    tap_expr *candidate = activated(c, g, OF_CANDIDATE, sum);
    tap_expr *kept = tap_times(tap_minus(c->state, candidate), opened(c, UPDATE, OF_GATES));
    c->state = tap_plus(kept, candidate);
}

static void step_lstm(cell *c) {
    enum { INPUT, OUTPUT, FORGET, CANDIDATE };
    tap_expr *input = opened(c, INPUT, OF_GATES);
    tap_expr *forget = c->params->input_forget ? tap_minus(tap_number(input, 1), input)
                                               : opened(c, FORGET, OF_GATES);
    c->memory = tap_plus(tap_times(forget, c->memory),
                         tap_times(input, opened(c, CANDIDATE, OF_CANDIDATE)));
    // Its peephole sees the new memory.
    c->state = tap_times(opened(c, OUTPUT, OF_GATES), applied(c, OF_MEMORY, c->memory));
}

// `x` for the sequences that are longer than `time`, and `otherwise` for the rest.
static tap_expr *if_longer(const cell *c, int64_t time, tap_expr *x, tap_expr *otherwise) {
    return c->lengths ? tap_chosen(tap_above(c->lengths, (double)time), x, otherwise) : x;
}

// Each step's ops are added at once, since emitting an expression recurses as deep as it is.
static tap_status step(cell *c) {
    tap_expr *state = c->state;
    tap_expr *memory = c->memory;
    if (c->layer->op == &tap_op_rnn) {
        c->state = opened(c, 0, OF_GATES);
    } else if (c->layer->op == &tap_op_gru) {
        step_gru(c);
    } else {
        step_lstm(c);
        c->memory = if_longer(c, c->time, c->memory, memory);
    }
    c->state = if_longer(c, c->time, c->state, state);
    tap_value *unused = NULL;
    return tap_expr_value(c->state, &unused);
}

static tap_expr *lengths_of(const cell *c) {
    const tap_value *given = tap_input_value(c->layer, LENGTHS);
    if (!given || (tap_is_constant(given) && tap_tensor_is_uniform(&given->tensor) &&
                   tap_int_at(&given->tensor, 0) == c->steps)) {
        return NULL;
    }
    return tap_in_range(tap_viewed(tap_operand(c->b, LENGTHS), (tap_shape){2, {c->batch, 1}}),
                        c->steps + 1);
}

// The input as [steps * batch, features].
static tap_expr *list_tokens(const cell *c) {
    tap_expr *x = tap_operand(c->b, X);
    const tap_shape list = {2, {c->steps * c->batch, x->shape.dims[2]}};
    const bool must_swap = c->params->layout && c->steps > 1 && c->batch > 1;
    return tap_viewed(must_swap ? tap_swapped(x, 0, 1) : x, list);
}

static tap_status unroll(tap_qnn_builder *b, const tap_node *node) {
    const tap_recurrent_params *params = node->params;
    const int64_t *x = tap_input(node, X)->shape.dims;
    const tap_shape *recurrence = &tap_input(node, RECURRENCE)->shape;
    const int64_t directions = recurrence->dims[0];
    cell c = {b,
              node,
              params,
              .steps = x[params->layout ? 1 : 0],
              .batch = x[params->layout ? 0 : 1],
              .size = recurrence->dims[2]};
    TAP_TRY(tap_recurrent_activations(node, c.activations));
    c.lengths = lengths_of(&c);
    tap_expr *tokens = list_tokens(&c);
    tap_expr *zero = tap_number(tokens, 0);
    tap_expr **sequence = TAP_NEW(&b->node_scratch, tap_expr *, (size_t)(c.steps * directions));
    TAP_CHECK_ALLOC(sequence);
    tap_expr *states[2] = {0};
    tap_expr *memories[2] = {0};
    for (; c.direction < directions; c.direction++) {
        const bool is_backward = c.direction || params->direction == TAP_REVERSE;
        TAP_TRY(prepare_gates(&c, tokens));
        c.state = initial(&c, INITIAL_STATE);
        c.memory = initial(&c, INITIAL_MEMORY);
        for (int64_t i = 0; i < c.steps; i++) {
            c.time = is_backward ? c.steps - 1 - i : i;
            TAP_TRY(step(&c));
            sequence[c.time * directions + c.direction] = if_longer(&c, c.time, c.state, zero);
        }
        states[c.direction] = if_longer(&c, 0, c.state, zero);
        memories[c.direction] = if_longer(&c, 0, c.memory, zero);
    }
    const tap_exprs results[OUTPUTS] = {
        [Y] = {sequence, (size_t)(c.steps * directions)},
        [FINAL_STATE] = {states, (size_t)directions},
        [FINAL_MEMORY] = {memories, (size_t)directions},
    };
    // Each result joins matrices [batch, size], and the layout may put the batch first.
    for (size_t i = 0; i < OUTPUTS && i < node->output_count; i++) {
        TAP_TRY(tap_emit_output(tap_concatenated(results[i], params->layout ? 1 : 0), i));
    }
    return NULL;
}

static const char *refuses_quantized(const tap_node *node) {
    const bool are_weights = tap_is_constant(node->inputs[WEIGHTS]) &&
                             tap_is_constant(node->inputs[RECURRENCE]) &&
                             tap_inputs_are_constant(node, TAP_LSTM_INPUTS);
    return are_weights ? refuses_recurrent(node) : "its weights are not constant";
}

static tap_status lower_recurrent(tap_qnn_builder *b, const tap_lowering *self) {
    if (self->op != &tap_op_dynamic_quantize_lstm) {
        return unroll(b, b->node);
    }
    tap_float_lstm lstm;
    TAP_TRY(tap_dequantize_lstm(b->node, &b->node_scratch, &lstm));
    return unroll(b, &lstm.node);
}

const tap_lowering tap_recurrent_lowerings[] = {
    {&tap_op_dynamic_quantize_lstm, NULL, lower_recurrent, refuses_quantized,
     .gives_several = true},
    {&tap_op_rnn, NULL, lower_recurrent, refuses_recurrent, .gives_several = true},
    {&tap_op_gru, NULL, lower_recurrent, refuses_recurrent, .gives_several = true},
    {&tap_op_lstm, NULL, lower_recurrent, refuses_recurrent, .gives_several = true},
    {0},
};
