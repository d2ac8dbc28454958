// Convolution with one filter for each channel, a span of a line at a time.

#include "backends/cpu/routines/depthwise.h"

#include "backends/cpu/products.h"

// About this many results are made at once, so that their epilogue finds them in the cache.
enum { SPAN_FLOATS = 4096 };

// Lists the input lines under one of the output, which is counted across the batch.
static void list_lines(const tap_work *work, const tap_line_ring *ring, size_t line,
                       const float **lists, tap_depthwise_job *job) {
    const tap_depthwise *state = work->state;
    const tap_window_axis *axes = state->window.axes;
    const size_t height = (size_t)axes[1].output;
    const size_t lines = (size_t)axes[0].output * height;
    const float *image = ring ? ring->data
                              : tap_floats_in(work->node, 0) +
                                    line / lines * state->window.input_size * job->channels;
    const float **weights = lists + axes[0].kernel * axes[1].kernel;
    job->lines = lists;
    job->weights = weights;
    job->line_count = 0;
    for (int64_t i = 0; i < axes[0].kernel; i++) {
        const int64_t z = tap_window_source(&axes[0], (int64_t)(line % lines / height), i);
        for (int64_t j = 0; j < axes[1].kernel; j++) {
            const int64_t y = tap_window_source(&axes[1], (int64_t)(line % height), j);
            if (z >= 0 && z < axes[0].input && y >= 0 && y < axes[1].input) {
                const size_t row = (size_t)(i * axes[1].kernel + j);
                const size_t place = (size_t)(z * axes[1].input + y);
                lists[job->line_count] =
                    image + (ring ? place % ring->count : place) * job->width * job->channels;
                weights[job->line_count++] = state->weights + row * job->taps * job->channels;
            }
        }
    }
}

void tap_depthwise_run(const tap_work *work, const tap_line_ring *ring, size_t begin, size_t end,
                       size_t worker) {
    const tap_depthwise *state = work->state;
    const tap_window_axis *width = &state->window.axes[2];
    tap_depthwise_job job = {
        .taps = (size_t)width->kernel,
        .stride = (size_t)width->stride,
        .dilation = (size_t)width->dilation,
        .width = (size_t)width->input,
        .channels = state->epilogue.columns,
    };
    for (size_t span = begin; span < end; span++) {
        const size_t line = span / state->spans;
        const size_t first = span % state->spans * state->span_pixels;
        const size_t pixel = line * (size_t)width->output + first;
        if (span == begin || first == 0) {
            list_lines(work, ring, line,
                       (const float **)(work->workspace + worker * state->worker_bytes), &job);
        }
        job.start = tap_window_source(width, (int64_t)first, 0);
        job.count = tap_min_size(state->span_pixels, (size_t)width->output - first);
        job.y = tap_floats_out(work->node) + pixel * job.channels;
        job.epilogue = tap_kernel_epilogue_at(&state->epilogue, work->node, pixel, 0);
        state->loop.kernels->depthwise(&job);
        tap_run_epilogue(&state->epilogue, work->node,
                         &(tap_output_tile){pixel, 0, job.count, job.channels, 1});
    }
}

static void run_spans(const void *context, size_t begin, size_t end, size_t worker) {
    tap_depthwise_run(context, NULL, begin, end, worker);
}

static bool accepts(const tap_node *node) {
    const tap_node main = tap_main_node(node);
    return tap_product_op(node) == &tap_op_conv && tap_is_constant(node->inputs[1]) &&
           tap_conv_is_depthwise(&main);
}

static void pack_taps_first(const tap_packing *packing, const tap_tensor *source, void *packed) {
    const int64_t channels = *(const int64_t *)packing->packing_key;
    const int64_t taps = (int64_t)tap_tensor_count(source) / channels;
    tap_copy_view(&(tap_shape){2, {taps, channels}},
                  (tap_view){source->dtype, source->data, 0, {1, taps}},
                  (tap_view){TAP_FLOAT32, packed, 0, {channels, 1}});
}

static tap_status prepare(const tap_cpu *cpu, tap_arena *arena, tap_step *step) {
    const tap_node main = tap_main_node(step->node);
    const tap_node *node = &main;
    const tap_environment *environment = cpu->base.environment;
    const tap_tensor *weights = tap_input(node, 1);
    tap_depthwise state = {.epilogue = tap_plan_epilogue(&cpu->kernels, step->node, 2)};
    TAP_TRY(tap_conv_window(node, node->params, &state.window));
    const tap_packing packing = {pack_taps_first, tap_tensor_count(weights) * sizeof(float),
                                 weights->shape.dims, sizeof *weights->shape.dims};
    const void *packed = NULL;
    TAP_TRY(tap_pack_constant(environment, node->inputs[1], &packing, arena, &packed));
    state.weights = packed;

    const size_t channels = state.epilogue.columns;
    const size_t width = (size_t)state.window.axes[2].output;
    const size_t lines = tap_tensor_count(tap_output(node, 0)) / (width * channels);
    const size_t kernel_rows = state.window.kernel_size / (size_t)state.window.axes[2].kernel;
    state.span_pixels = tap_round_up(tap_divide_up(SPAN_FLOATS, channels), TAP_DEPTHWISE_PIXELS);
    state.spans = tap_divide_up(width, state.span_pixels);
    state.worker_bytes = tap_round_up(2 * kernel_rows * sizeof(float *), TAP_DATA_ALIGNMENT);
    state.loop = (tap_loop){&cpu->kernels, run_spans, lines * state.spans,
                            width * tap_tensor_count(weights) / state.spans / 8};
    step->workspace_bytes = state.worker_bytes * tap_threads_count(environment->threads);
    return tap_step_loop(step, "depthwise", &state, sizeof state, arena);
}

const tap_routine tap_routine_depthwise = {
    .accepts = accepts,
    .layout = {.inputs = TAP_INPUT(0), .is_required = true},
    .packed_inputs = TAP_INPUT(1),
    .prepare = prepare,
};
