// Activations and other element-wise maths with one input.

#include "ops/elementwise/unary.h"

#include <math.h>

#include "backends/cpu/epilogue.h"

static const struct {
    const tap_op *op;
    tap_unary_kind kind;
} kinds[] = {
    {&tap_op_leaky_relu, TAP_UNARY_LEAKY_RELU},
    {&tap_op_hard_sigmoid, TAP_UNARY_HARD_SIGMOID},
    {&tap_op_hard_swish, TAP_UNARY_HARD_SWISH},
    {&tap_op_sigmoid, TAP_UNARY_SIGMOID},
    {&tap_op_tanh, TAP_UNARY_TANH},
    {&tap_op_gelu, TAP_UNARY_GELU},
    {&tap_op_erf, TAP_UNARY_ERF},
    {&tap_op_exp, TAP_UNARY_EXP},
    {&tap_op_sqrt, TAP_UNARY_SQRT},
};

static bool clamp_of(const tap_node *node, tap_activation *activation) {
    if (!tap_inputs_are_constant(node, 1)) {
        return false;
    }
    const double low = tap_scalar_input(node, 1, node->op == &tap_op_relu ? 0 : -INFINITY);
    const double high = tap_scalar_input(node, 2, INFINITY);
    *activation = (tap_activation){TAP_UNARY_CLAMP, (float)low, (float)high};
    return !isnan(low) && !isnan(high);
}

bool tap_activation_of(const tap_node *node, tap_activation *activation) {
    if (node->op == &tap_op_relu || node->op == &tap_op_clip) {
        return clamp_of(node, activation);
    }
    for (size_t i = 0; i < TAP_COUNT_OF(kinds); i++) {
        if (node->op == kinds[i].op) {
            static const tap_activation_params none = {0};
            const tap_activation_params *params = node->op->params_size ? node->params : &none;
            const tap_unary_kind kind = params->approximate ? TAP_UNARY_GELU_TANH : kinds[i].kind;
            *activation = (tap_activation){kind, params->alpha, params->beta};
            return true;
        }
    }
    return false;
}

typedef struct unary {
    tap_loop loop;
    tap_activation activation;
} unary;

static void run_range(const void *context, size_t begin, size_t end, size_t worker) {
    (void)worker;
    const tap_work *work = context;
    const unary *state = work->state;
    const tap_activation *f = &state->activation;
    state->loop.kernels->unary[f->kind](tap_floats_in(work->node, 0) + begin,
                                        tap_floats_out(work->node) + begin, end - begin, f->alpha,
                                        f->beta);
}

static bool accepts(const tap_node *node) {
    tap_activation unused;
    return tap_activation_of(node, &unused);
}

static tap_status prepare(const tap_cpu *cpu, tap_arena *arena, tap_step *step) {
    unary state = {{cpu->kernels, run_range, tap_tensor_count(tap_output(step->node, 0)), 1}};
    (void)tap_activation_of(step->node, &state.activation);
    return tap_step_loop(step, "unary", &state, sizeof state, arena);
}

const tap_routine tap_routine_unary = {
    .accepts = accepts,
    .approximates = true,
    .layout = {.inputs = TAP_INPUT(0)},
    .prepare = prepare,
};
