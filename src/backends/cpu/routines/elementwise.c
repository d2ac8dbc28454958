// A tail that stands alone. Its result is made a patch at a time, so that each link finds the last
// one's work in the first-level cache.

#include "backends/cpu/tail.h"

enum { PATCH_FLOATS = 2048 };

typedef struct chain {
    tap_loop loop;
    tap_walk walk; // over the inputs that are not single numbers, in the order of the output
    size_t views[1 + TAP_MAX_LINKS]; // of input 0 and each link's operand, or TAP_NO_INPUT
    size_t plane_rows;               // the walk's rows that are evenly spaced
    size_t patch_rows;
    size_t patch_columns;
    size_t patches_across;
    size_t patches_down; // of a plane
} chain;

static tap_operand locate(const tap_work *work, size_t input, size_t view, const tap_run *runs,
                          size_t column) {
    const tap_walk *walk = &((const chain *)work->state)->walk;
    const float *data = tap_floats_in(work->node, input);
    if (view == TAP_NO_INPUT) {
        return (tap_operand){data, 0, input == 0 && walk->length == 1};
    }
    const int rank = walk->shape.rank;
    return (tap_operand){data + tap_run_advance(runs[view], column).offset,
                         rank > 1 ? (size_t)walk->views[view].strides[rank - 2] : 0,
                         (size_t)runs[view].stride};
}

static void run_patches(const void *context, size_t begin, size_t end, size_t worker) {
    (void)worker;
    const tap_work *work = context;
    const chain *state = work->state;
    const tap_tail *tail = work->node->tail;
    const size_t length = state->walk.length;
    for (size_t patch = begin; patch < end; patch++) {
        const size_t band = patch / state->patches_across;
        const size_t column = patch % state->patches_across * state->patch_columns;
        const size_t depth = band % state->patches_down * state->patch_rows;
        const size_t row = band / state->patches_down * state->plane_rows + depth;
        tap_run runs[TAP_WALK_MAX_VIEWS];
        tap_walk_row(&state->walk, row, runs);
        tap_operand operands[TAP_MAX_LINKS];
        for (size_t i = 0; i < tail->count; i++) {
            if (tail->links[i].is_binary) {
                operands[i] = locate(work, tail->links[i].input, state->views[1 + i], runs, column);
            }
        }
        const tap_patch y = {tap_floats_out(work->node) + row * length + column, length,
                             tap_min_size(state->patch_rows, state->plane_rows - depth),
                             tap_min_size(state->patch_columns, length - column)};
        tap_run_links(state->loop.kernels, tail->links, tail->count,
                      locate(work, 0, state->views[0], runs, column), operands, &y);
    }
}

static bool accepts(const tap_node *node) {
    return node->tail && node->tail->stands_alone;
}

static void start_walk(const tap_node *node, chain *state) {
    const tap_tensor *y = tap_output(node, 0);
    tap_view views[TAP_WALK_MAX_VIEWS];
    size_t count = 0;
    for (size_t i = 0; i <= node->tail->count; i++) {
        const tap_link *link = i ? &node->tail->links[i - 1] : NULL;
        const tap_tensor *x =
            link && !link->is_binary ? NULL : tap_optional_input(node, link ? link->input : 0);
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
    const size_t cost = state.patch_rows * state.patch_columns * (1 + step->node->tail->count) / 4;
    state.loop = (tap_loop){&cpu->kernels, run_patches, count, cost};
    return tap_step_loop(step, "elementwise", &state, sizeof state, arena);
}

const tap_routine tap_routine_elementwise = {
    .accepts = accepts,
    .layout = {.inputs = TAP_EVERY_INPUT},
    .prepare = prepare,
};
