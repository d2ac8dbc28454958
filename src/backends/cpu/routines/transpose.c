// Transpose, and changes of layout.

#include <string.h>

#include "backends/cpu/routine.h"
#include "ops/shaping/movement.h"

// The copy is a batch of blocks. If input and output share their innermost axis, a block is one
// line of `rows` elements; if not, it is a matrix that is transposed.
typedef struct transposition {
    tap_loop loop;
    tap_walk batch; // over input and output
    size_t rows;    // along the output's innermost axis
    size_t columns; // along the input's; 0 for lines
    size_t x_stride;
    size_t y_stride;
} transposition;

static bool accepts(const tap_node *node) {
    return (node->op == &tap_op_transpose || node->op == &tap_op_convert) && tap_is_tunable(node);
}

static void run_range(const void *context, size_t begin, size_t end, size_t worker) {
    (void)worker;
    const tap_work *work = context;
    const transposition *state = work->state;
    const size_t length = state->batch.length;
    for (size_t row = begin / length; begin < end; row++) {
        tap_run runs[TAP_WALK_MAX_VIEWS];
        tap_walk_row(&state->batch, row, runs);
        for (size_t i = begin - row * length; i < length && begin < end; i++, begin++) {
            const float *x = tap_floats_in(work->node, 0) + tap_run_advance(runs[0], i).offset;
            float *y = tap_floats_out(work->node) + tap_run_advance(runs[1], i).offset;
            if (state->columns) {
                state->loop.kernels->transpose(x, state->x_stride, y, state->y_stride, state->rows,
                                               state->columns);
            } else {
                memcpy(y, x, state->rows * sizeof *y);
            }
        }
    }
}

static tap_status prepare(const tap_cpu *cpu, tap_arena *arena, tap_step *step) {
    const tap_node *node = step->node;
    const tap_tensor *y = tap_output(node, 0);
    const tap_view source = node->op == &tap_op_transpose
                                ? tap_transpose_view(node)
                                : tap_tensor_broadcast(tap_input(node, 0), &y->shape);
    const tap_view views[] = {tap_view_stored(source, y), tap_view_stored(tap_tensor_view(y), y)};
    const tap_shape stored = tap_shape_stored(&y->shape, y->storage.layout);
    tap_walk whole;
    tap_walk_init(&whole, &stored, views, 2);

    tap_shape batch = whole.shape;
    const int last = batch.rank - 1;
    transposition state = {.rows = whole.length, .x_stride = (size_t)whole.views[0].strides[last]};
    batch.dims[last] = 1;
    for (int axis = 0; axis < last; axis++) {
        if (whole.views[0].strides[axis] == 1) {
            state.columns = (size_t)batch.dims[axis];
            state.y_stride = (size_t)whole.views[1].strides[axis];
            batch.dims[axis] = 1;
        }
    }
    tap_walk_init(&state.batch, &batch, whole.views, 2);
    const size_t count = tap_shape_count(&batch);
    state.loop = (tap_loop){&cpu->kernels, run_range, count, tap_tensor_count(y) / count};
    return tap_step_loop(step, "transpose", &state, sizeof state, arena);
}

const tap_routine tap_routine_transpose = {.accepts = accepts, .prepare = prepare};
