// Softmax and LayerNormalization along the last axes.

#include "backends/cpu/routine.h"
#include "ops/layers/normalization.h"

typedef struct rows {
    tap_loop loop;
    size_t length;
} rows;

// The length of a row, or 0 if the node works along an axis that is not contiguous.
static size_t row_length(const tap_node *node) {
    const tap_lanes lanes = tap_norm_lanes(node);
    return lanes.inner == 1 ? lanes.extent : 0;
}

static tap_status prepare(const tap_cpu *cpu, tap_arena *arena, tap_step *step, const char *kernel,
                          tap_task *task) {
    const tap_lanes lanes = tap_norm_lanes(step->node);
    const rows state = {{&cpu->kernels, task, lanes.outer, lanes.extent}, lanes.extent};
    return tap_step_loop(step, kernel, &state, sizeof state, arena);
}

static bool accepts_softmax(const tap_node *node) {
    return node->op == &tap_op_softmax && tap_is_tunable(node) && row_length(node);
}

static void run_softmax(const void *context, size_t begin, size_t end, size_t worker) {
    (void)worker;
    const tap_work *work = context;
    const rows *state = work->state;
    for (size_t at = begin * state->length; at < end * state->length; at += state->length) {
        state->loop.kernels->softmax(tap_floats_in(work->node, 0) + at,
                                     tap_floats_out(work->node) + at, state->length);
    }
}

static tap_status prepare_softmax(const tap_cpu *cpu, tap_arena *arena, tap_step *step) {
    return prepare(cpu, arena, step, "softmax", run_softmax);
}

const tap_routine tap_routine_softmax = {.accepts = accepts_softmax, .prepare = prepare_softmax};

static bool accepts_layer_norm(const tap_node *node) {
    if (node->op != &tap_op_layer_norm || !tap_is_tunable(node) || !row_length(node)) {
        return false;
    }
    return tap_is_norm_row(node, 1) && tap_is_norm_row(node, 2);
}

static void run_layer_norm(const void *context, size_t begin, size_t end, size_t worker) {
    (void)worker;
    const tap_work *work = context;
    const rows *state = work->state;
    const tap_node *node = work->node;
    const tap_norm_params *params = node->params;
    for (size_t at = begin * state->length; at < end * state->length; at += state->length) {
        state->loop.kernels->normalize(tap_floats_in(node, 0) + at, tap_floats_in(node, 1),
                                        tap_floats_in(node, 2), params->epsilon, true,
                                        tap_floats_out(node) + at, state->length);
    }
}

static tap_status prepare_layer_norm(const tap_cpu *cpu, tap_arena *arena, tap_step *step) {
    return prepare(cpu, arena, step, "layer_norm", run_layer_norm);
}

const tap_routine tap_routine_layer_norm = {.accepts = accepts_layer_norm,
                                            .prepare = prepare_layer_norm};
