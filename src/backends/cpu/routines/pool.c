// Max and average pools: each output pixel comes from a list of whole input pixels.

#include "backends/cpu/routine.h"
#include "ops/layers/window.h"

enum { DEPTH, HEIGHT, WIDTH };

// The taps of one output position, along one axis.
typedef struct reach {
    size_t first;  // the input position of the first that meets the input
    size_t count;  // of those that meet it
    size_t padded; // of those that meet it or its declared padding
} reach;

typedef struct sliding {
    tap_loop loop;
    tap_window window;
    const reach *reaches[TAP_WINDOW_AXES]; // by output position
    size_t channels;
    size_t worker_bytes;
} sliding;

// The input lines under one output line.
typedef struct band {
    const float **lines;
    size_t count;
    size_t padded;
} band;

static band list_lines(const tap_work *work, size_t line, const float **lines) {
    const sliding *state = work->state;
    const tap_window_axis *axes = state->window.axes;
    const size_t height = (size_t)axes[HEIGHT].output;
    const size_t depth = (size_t)axes[DEPTH].output;
    const reach down = state->reaches[HEIGHT][line % height];
    const reach deep = state->reaches[DEPTH][line / height % depth];
    const size_t line_size = (size_t)axes[WIDTH].input * state->channels;
    const float *image = tap_floats_in(work->node, 0) +
                         line / height / depth * state->window.input_size * state->channels;
    band b = {lines, 0, deep.padded * down.padded};
    for (size_t i = 0; i < deep.count; i++) {
        const size_t z = deep.first + i * (size_t)axes[DEPTH].dilation;
        for (size_t j = 0; j < down.count; j++) {
            const size_t y = down.first + j * (size_t)axes[HEIGHT].dilation;
            lines[b.count++] = image + (z * (size_t)axes[HEIGHT].input + y) * line_size;
        }
    }
    return b;
}

static void pool_pixel(const tap_work *work, band b, reach across, const float **pixels, float *y) {
    const sliding *state = work->state;
    const tap_window_params *params = work->node->params;
    const size_t channels = state->channels;
    const size_t step = (size_t)state->window.axes[WIDTH].dilation * channels;
    size_t count = 0;
    for (size_t line = 0; line < b.count; line++) {
        for (size_t tap = 0; tap < across.count; tap++) {
            pixels[count++] = b.lines[line] + across.first * channels + tap * step;
        }
    }
    if (work->node->op == &tap_op_max_pool) {
        state->loop.kernels->max_pool(pixels, count, y, channels);
    } else {
        const size_t divisor = params->count_include_pad ? b.padded * across.padded : count;
        state->loop.kernels->sum_pool(pixels, count, 1 / (float)divisor, y, channels);
    }
}

static void pool_range(const void *context, size_t begin, size_t end, size_t worker) {
    const tap_work *work = context;
    const sliding *state = work->state;
    const size_t width = (size_t)state->window.axes[WIDTH].output;
    const float **pixels = (const float **)(work->workspace + worker * state->worker_bytes);
    float *y = tap_floats_out(work->node);
    for (size_t line = begin / width; begin < end; line++) {
        const band b = list_lines(work, line, pixels + state->window.kernel_size);
        for (size_t x = begin - line * width; x < width && begin < end; x++, begin++) {
            pool_pixel(work, b, state->reaches[WIDTH][x], pixels, y + begin * state->channels);
        }
    }
}

static const reach *list_reaches(const tap_window_axis *axis, tap_arena *arena) {
    reach *reaches = TAP_NEW(arena, reach, (size_t)axis->output);
    for (int64_t at = 0; reaches && at < axis->output; at++) {
        const int64_t skipped = tap_window_taps_before(axis, at, 0);
        reaches[at] = (reach){
            .first = (size_t)tap_max(tap_window_source(axis, at, skipped), 0),
            .count = (size_t)(tap_window_taps_before(axis, at, axis->input) - skipped),
            .padded = (size_t)tap_window_taps_before(axis, at, axis->input + axis->pad_after),
        };
    }
    return reaches;
}

static bool accepts(const tap_node *node) {
    return (node->op == &tap_op_max_pool || node->op == &tap_op_average_pool) &&
           tap_is_tunable(node);
}

static tap_status prepare(const tap_cpu *cpu, tap_arena *arena, tap_step *step) {
    const tap_tensor *y = tap_output(step->node, 0);
    sliding state = {.channels = (size_t)y->shape.dims[1]};
    TAP_TRY(tap_pool_window(step->node, &state.window));
    for (size_t axis = 0; axis < TAP_WINDOW_AXES; axis++) {
        state.reaches[axis] = list_reaches(&state.window.axes[axis], arena);
        TAP_CHECK_ALLOC(state.reaches[axis]);
    }
    const size_t taps = state.window.kernel_size;
    state.loop = (tap_loop){&cpu->kernels, pool_range, tap_tensor_count(y) / state.channels,
                            taps * (state.channels / 8 + 4)};
    // Room for a list of pixels and one of lines.
    state.worker_bytes = tap_round_up(2 * taps * sizeof(float *), TAP_DATA_ALIGNMENT);
    step->workspace_bytes = state.worker_bytes * tap_threads_count(cpu->base.environment->threads);
    return tap_step_loop(step, "pool", &state, sizeof state, arena);
}

const tap_routine tap_routine_pool = {
    .accepts = accepts,
    .layout = {.inputs = TAP_INPUT(0), .is_required = true},
    .prepare = prepare,
};
