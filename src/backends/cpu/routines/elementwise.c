// A list of post-ops on its own. The result is made a patch at a time, so that each post-op finds
// the work of the one before in the first-level cache.

#include "backends/cpu/epilogue/run.h"

enum { PATCH_FLOATS = 2048 };

typedef struct chain {
    tap_loop loop;
    tap_walk walk; // over the inputs that are not single numbers, in the order of the output
    size_t views[1 + TAP_MAX_POST_OPS]; // of input 0 and each post_op's operand, or TAP_NO_INPUT
    size_t plane_rows;                  // the walk's rows that are evenly spaced
    size_t patch_rows;
    size_t patch_columns;
    size_t patches_across;
    size_t patches_down; // of a plane
} chain;

static tap_f32_operand locate(const tap_work *work, size_t input, size_t view, const tap_run *runs,
                              size_t column) {
    const tap_walk *walk = &((const chain *)work->state)->walk;
    const float *data = tap_floats_in(work->node, input);
    if (view == TAP_NO_INPUT) {
        return (tap_f32_operand){data, 0, input == 0 && walk->length == 1};
    }
    const int rank = walk->shape.rank;
    return (tap_f32_operand){data + tap_run_advance(runs[view], column).offset,
                             rank > 1 ? (size_t)walk->views[view].strides[rank - 2] : 0,
                             (size_t)runs[view].stride};
}

static void run_patches(const void *context, size_t begin, size_t end, size_t worker) {
    (void)worker;
    const tap_work *work = context;
    const chain *state = work->state;
    const tap_epilogue *epilogue = tap_epilogue_of(work->node);
    const size_t length = state->walk.length;
    for (size_t patch = begin; patch < end; patch++) {
        const size_t band = patch / state->patches_across;
        const size_t column = patch % state->patches_across * state->patch_columns;
        const size_t depth = band % state->patches_down * state->patch_rows;
        const size_t row = band / state->patches_down * state->plane_rows + depth;
        tap_run runs[TAP_WALK_MAX_VIEWS];
        tap_walk_row(&state->walk, row, runs);
        tap_f32_operand operands[TAP_MAX_POST_OPS];
        for (size_t i = 0; i < epilogue->count; i++) {
            if (epilogue->post_ops[i].is_binary) {
                operands[i] =
                    locate(work, epilogue->post_ops[i].input, state->views[1 + i], runs, column);
            }
        }
        const tap_f32_matrix y = {tap_floats_out(work->node) + row * length + column, length,
                                  tap_min_size(state->patch_rows, state->plane_rows - depth),
                                  tap_min_size(state->patch_columns, length - column)};
        tap_run_post_ops(state->loop.kernels, epilogue->post_ops, epilogue->count,
                         locate(work, 0, state->views[0], runs, column), operands, &y);
    }
}

static bool accepts(const tap_node *node) {
    return node->op == &tap_op_elementwise;
}

static void start_walk(const tap_node *node, chain *state) {
    const tap_tensor *y = tap_output(node, 0);
    tap_view views[TAP_WALK_MAX_VIEWS];
    size_t count = 0;
    for (size_t i = 0; i <= tap_epilogue_of(node)->count; i++) {
        const tap_post_op *post_op = i ? &tap_epilogue_of(node)->post_ops[i - 1] : NULL;
        const tap_tensor *x = post_op && !post_op->is_binary
                                  ? NULL
                                  : tap_optional_input(node, post_op ? post_op->input : 0);
        state->views[i] = TAP_NO_INPUT;
        if (x && tap_tensor_count(x) > 1) {
            state->views[i] = count;
            views[count++] = tap_view_stored(tap_tensor_broadcast(x, &y->shape), y);
        }
    }
    const tap_shape stored = tap_shape_stored(&y->shape, y->storage.layout);
    tap_walk_init(&state->walk, &stored, views, count);
}

static tap_status prepare(const tap_cpu *cpu, tap_arena *arena, tap_step *step) {
    chain state = {0};
    start_walk(step->node, &state);
    const tap_walk *walk = &state.walk;
    state.plane_rows = walk->shape.rank > 1 ? (size_t)walk->shape.dims[walk->shape.rank - 2] : 1;
    state.patch_columns = tap_min_size(walk->length, PATCH_FLOATS);
    state.patch_rows = tap_min_size(state.plane_rows, PATCH_FLOATS / state.patch_columns);
    if (!state.patch_rows) {
        return NULL;
    }
    state.patches_across = tap_divide_up(walk->length, state.patch_columns);
    state.patches_down = tap_divide_up(state.plane_rows, state.patch_rows);
    const size_t count = walk->rows / state.plane_rows * state.patches_down * state.patches_across;
    const size_t cost =
        state.patch_rows * state.patch_columns * (1 + tap_epilogue_of(step->node)->count) / 4;
    state.loop = (tap_loop){&cpu->kernels, run_patches, count, cost};
    return tap_step_loop(step, "elementwise", &state, sizeof state, arena);
}

const tap_routine tap_routine_elementwise = {
    .accepts = accepts,
    .layout = {.inputs = TAP_EVERY_INPUT},
    .prepare = prepare,
};
