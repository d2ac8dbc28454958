// Add, Sub, Mul and Div, with broadcasting.

#include "backends/cpu/routine.h"

static const tap_op *const ops[TAP_BINARY_COUNT] = {
    [TAP_BINARY_ADD] = &tap_op_add,
    [TAP_BINARY_SUB] = &tap_op_sub,
    [TAP_BINARY_MUL] = &tap_op_mul,
    [TAP_BINARY_DIV] = &tap_op_div,
};

typedef struct binary {
    tap_loop loop;
    tap_binary_kernel *kernel;
    tap_walk walk; // over the two inputs, in the order in which the output is stored
} binary;

static size_t kind_of(const tap_node *node) {
    size_t kind = 0;
    while (kind < TAP_BINARY_COUNT && ops[kind] != node->op) {
        kind++;
    }
    return kind;
}

static bool accepts(const tap_node *node) {
    return kind_of(node) < TAP_BINARY_COUNT;
}

static void run_range(const void *context, size_t begin, size_t end, size_t worker) {
    (void)worker;
    const tap_work *work = context;
    const binary *state = work->state;
    const float *a = tap_floats_in(work->node, 0);
    const float *b = tap_floats_in(work->node, 1);
    float *y = tap_floats_out(work->node);
    const size_t length = state->walk.length;
    for (size_t row = begin / length; begin < end; row++) {
        tap_run runs[TAP_WALK_MAX_VIEWS];
        tap_walk_row(&state->walk, row, runs);
        const size_t skipped = begin - row * length;
        const size_t count = tap_min_size(length - skipped, end - begin);
        state->kernel(a + tap_run_advance(runs[0], skipped).offset, (size_t)runs[0].stride,
                      b + tap_run_advance(runs[1], skipped).offset, (size_t)runs[1].stride,
                      y + begin, count);
        begin += count;
    }
}

static tap_status prepare(const tap_cpu *cpu, tap_arena *arena, tap_step *step) {
    const tap_tensor *y = tap_output(step->node, 0);
    tap_view views[2];
    for (size_t i = 0; i < 2; i++) {
        views[i] = tap_view_stored(tap_tensor_broadcast(tap_input(step->node, i), &y->shape), y);
    }
    binary state = {{cpu->kernels, run_range, tap_tensor_count(y), 1},
                    cpu->kernels->binary[kind_of(step->node)]};
    const tap_shape stored = tap_shape_stored(&y->shape, y->storage.layout);
    tap_walk_init(&state.walk, &stored, views, 2);
    return tap_step_loop(step, "binary", &state, sizeof state, arena);
}

const tap_routine tap_routine_binary = {
    .accepts = accepts,
    .layout = {.inputs = TAP_INPUT(0) | TAP_INPUT(1)},
    .prepare = prepare,
};
