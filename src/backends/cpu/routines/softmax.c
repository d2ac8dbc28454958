// Softmax and LogSoftmax, along any axis of either layout.

#include "backends/cpu/routine.h"
#include "ops/layers/normalization.h"

enum { TILE_COLUMNS = 64 };

typedef struct softmax {
    tap_loop loop;
    tap_lanes lanes;
} softmax;

static bool accepts(const tap_node *node) {
    return (node->op == &tap_op_softmax || node->op == &tap_op_log_softmax) && tap_is_tunable(node);
}

static void run_rows(const void *context, size_t begin, size_t end, size_t worker) {
    (void)worker;
    const tap_work *work = context;
    const softmax *state = work->state;
    const tap_kernels *kernels = state->loop.kernels;
    const size_t length = state->lanes.extent;
    void (*const kernel)(const float *, float *, size_t) =
        work->node->op == &tap_op_softmax ? kernels->softmax : kernels->log_softmax;
    for (size_t at = begin * length; at < end * length; at += length) {
        kernel(tap_floats_in(work->node, 0) + at, tap_floats_out(work->node) + at, length);
    }
}

static void run_columns(const void *context, size_t begin, size_t end, size_t worker) {
    (void)worker;
    const tap_work *work = context;
    const softmax *state = work->state;
    const tap_lanes lanes = state->lanes;
    const size_t tiles = tap_divide_up(lanes.inner, TILE_COLUMNS);
    for (size_t item = begin; item < end; item++) {
        const size_t column = item % tiles * TILE_COLUMNS;
        const size_t at = item / tiles * lanes.extent * lanes.inner + column;
        const tap_f32_matrix y = {tap_floats_out(work->node) + at, lanes.inner, lanes.extent,
                                  tap_min_size(TILE_COLUMNS, lanes.inner - column)};
        state->loop.kernels->softmax_columns(tap_floats_in(work->node, 0) + at, &y,
                                             work->node->op == &tap_op_log_softmax);
    }
}

static tap_status prepare(const tap_cpu *cpu, tap_arena *arena, tap_step *step) {
    const tap_lanes lanes = tap_stored_lanes(tap_input(step->node, 0), tap_norm_axes(step->node));
    const size_t tiles = lanes.outer * tap_divide_up(lanes.inner, TILE_COLUMNS);
    const size_t cost = 2 * lanes.extent * tap_min_size(lanes.inner, TILE_COLUMNS) + 32;
    const softmax state = {{&cpu->kernels, lanes.inner == 1 ? run_rows : run_columns, tiles, cost},
                           lanes};
    return tap_step_loop(step, "softmax", &state, sizeof state, arena);
}

const tap_routine tap_routine_softmax = {
    .accepts = accepts,
    .layout = {.inputs = TAP_INPUT(0)},
    .prepare = prepare,
};
