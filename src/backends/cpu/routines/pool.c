// Pools and depthwise convolution: each output pixel comes from a list of whole input pixels.

#include "ops/layers/window.h"

#include <math.h>

#include "backends/cpu/routine.h"

typedef struct sliding {
    tap_loop loop;
    tap_window window;
    size_t channels;
    size_t worker_bytes;
    const float *zeros;   // what padding reads as; NULL leaves padding out of the list
    const float *weights; // depthwise only, [taps][channels]
} sliding;

// Lists the input pixels under one output pixel, and returns how many there are.
static size_t list_pixels(const tap_work *work, size_t pixel, size_t worker,
                          const float *const **list) {
    const sliding *state = work->state;
    const tap_window *window = &state->window;
    int64_t *sources = (int64_t *)(work->workspace + worker * state->worker_bytes);
    const float **pixels = (const float **)(sources + window->kernel_size);
    const float *image = tap_floats_in(work->node, 0) +
                         pixel / window->output_size * window->input_size * state->channels;
    tap_window_sources(window, pixel % window->output_size, sources);
    size_t count = 0;
    for (size_t t = 0; t < window->kernel_size; t++) {
        if (sources[t] >= 0) {
            pixels[count++] = image + (size_t)sources[t] * state->channels;
        } else if (state->zeros) {
            pixels[count++] = state->zeros;
        }
    }
    *list = pixels;
    return count;
}

static tap_status prepare(const tap_cpu *cpu, tap_arena *arena, tap_step *step, const char *kernel,
                          tap_task *task, sliding *state) {
    const tap_tensor *y = tap_output(step->node, 0);
    const size_t taps = state->window.kernel_size;
    state->channels = (size_t)y->shape.dims[1];
    state->loop = (tap_loop){&cpu->kernels, task, tap_tensor_count(y) / state->channels,
                             taps * (state->channels / 4 + 4)};
    state->worker_bytes =
        tap_round_up(taps * (sizeof(int64_t) + sizeof(float *)), TAP_DATA_ALIGNMENT);
    step->workspace_bytes = state->worker_bytes * tap_threads_count(cpu->base.environment->threads);
    return tap_step_loop(step, kernel, state, sizeof *state, arena);
}

static bool is_max_pool(const tap_node *node) {
    return node->op == &tap_op_max_pool || node->op == &tap_op_global_max_pool;
}

static bool accepts_pool(const tap_node *node) {
    const bool is_pool = is_max_pool(node) || node->op == &tap_op_average_pool ||
                         node->op == &tap_op_global_average_pool;
    return is_pool && tap_is_tunable(node);
}

static void run_pool(const void *context, size_t begin, size_t end, size_t worker) {
    const tap_work *work = context;
    const sliding *state = work->state;
    const tap_window_params *params = work->node->params;
    for (size_t pixel = begin; pixel < end; pixel++) {
        const float *const *pixels = NULL;
        const size_t count = list_pixels(work, pixel, worker, &pixels);
        float *y = tap_floats_out(work->node) + pixel * state->channels;
        if (is_max_pool(work->node)) {
            state->loop.kernels->max_pool(pixels, count, y, state->channels);
            continue;
        }
        const size_t divisor =
            params->count_include_pad
                ? tap_window_padded_size(&state->window, pixel % state->window.output_size)
                : count;
        state->loop.kernels->sum_pool(pixels, count, 1 / (float)divisor, y, state->channels);
    }
}

static tap_status prepare_pool(const tap_cpu *cpu, tap_arena *arena, tap_step *step) {
    sliding state = {0};
    TAP_TRY(tap_pool_window(step->node, &state.window));
    return prepare(cpu, arena, step, "pool", run_pool, &state);
}

const tap_routine tap_routine_pool = {
    .accepts = accepts_pool,
    .layout = {.inputs = TAP_INPUT(0), .is_required = true},
    .prepare = prepare_pool,
};
