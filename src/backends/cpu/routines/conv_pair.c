// Runs a convolution a line at a time, just ahead of the depthwise one that reads it. The tensor
// between them, which is the largest in an inverted residual block, never leaves the cache.

#include "backends/cpu/conv_pair.h"

#include "backends/cpu/gemm/gemm.h"
#include "backends/cpu/routines/depthwise.h"

typedef struct paired {
    tap_conv_pair nodes;
    tap_step first;
    tap_step second;
    size_t lines; // of the output, across the batch
    size_t bands; // neighbouring bands both compute the input lines that they share
    size_t line_floats;
    size_t ring_lines;
    size_t second_offset; // these two in the workspace
    size_t rings_offset;
} paired;

typedef struct pair_work {
    const paired *state;
    tap_gemm_work first;
    tap_work second;
    float *rings;
} pair_work;

static size_t ring_floats(const paired *state) {
    return tap_odd_stride(state->ring_lines * state->line_floats);
}

static void run_bands(const void *context, size_t begin, size_t end, size_t worker) {
    const pair_work *work = context;
    const paired *state = work->state;
    const tap_depthwise *depthwise = work->second.state;
    const tap_window_axis *height = &depthwise->window.axes[1];
    const size_t width = (size_t)depthwise->window.axes[2].input;
    float *ring = work->rings + worker * ring_floats(state);
    int64_t made = 0; // the first line of the image that is still to be made
    for (size_t line = begin * state->lines / state->bands;
         line < end * state->lines / state->bands; line++) {
        const size_t image = line / (size_t)height->output;
        const int64_t row = (int64_t)(line % (size_t)height->output);
        const int64_t top = tap_window_source(height, row, 0);
        const int64_t bottom = tap_min(top + tap_window_span(height), height->input);
        for (made = tap_max(row ? made : 0, top); made < bottom; made++) {
            tap_gemm_run_rows(&work->first, (image * (size_t)height->input + (size_t)made) * width,
                              width, ring + (size_t)made % state->ring_lines * state->line_floats,
                              worker);
        }
        tap_depthwise_run(&work->second, &(tap_line_ring){ring, state->ring_lines},
                          line * depthwise->spans, (line + 1) * depthwise->spans, worker);
    }
}

static tap_status run(const tap_step *step, tap_environment *environment, void *workspace) {
    const paired *state = step->state;
    char *room = workspace;
    const pair_work work = {
        state,
        tap_gemm_start(&state->first, environment->threads, room),
        {state->second.node, state->second.state, room + state->second_offset},
        (float *)(room + state->rings_offset),
    };
    tap_parallel_for(environment->threads, state->bands,
                     state->lines * state->line_floats / state->bands, run_bands, &work);
    return NULL;
}

static bool accepts(const tap_node *node) {
    return node->op == &tap_op_conv_pair;
}

static tap_status prepare(const tap_cpu *cpu, tap_arena *arena, tap_step *step) {
    enum { FEWEST_BAND_LINES = 24 };
    paired *state = TAP_NEW(arena, paired, 1);
    TAP_CHECK_ALLOC(state);
    TAP_TRY(tap_split_conv_pair(step->node, &state->nodes));
    state->nodes.between.tensor.storage.layout = TAP_LAYOUT_CHANNELS_LAST;
    state->first.node = &state->nodes.first;
    state->second.node = &state->nodes.second;
    TAP_TRY(tap_routine_conv.prepare(cpu, arena, &state->first));
    TAP_TRY(tap_routine_depthwise.prepare(cpu, arena, &state->second));

    const tap_depthwise *depthwise = state->second.state;
    const tap_window_axis *axes = depthwise->window.axes;
    const size_t threads = tap_threads_count(cpu->base.environment->threads);
    state->lines = depthwise->loop.count / depthwise->spans;
    state->bands = tap_max_size(state->lines / FEWEST_BAND_LINES / threads, 1) * threads;
    state->line_floats = (size_t)axes[2].input * depthwise->epilogue.columns;
    state->ring_lines = (size_t)tap_min(tap_window_span(&axes[1]), axes[1].input);
    state->second_offset = tap_round_up(state->first.workspace_bytes, TAP_DATA_ALIGNMENT);
    state->rings_offset = state->second_offset + state->second.workspace_bytes;
    step->kernel = "gemm_depthwise";
    step->run = run;
    step->state = state;
    step->workspace_bytes = state->rings_offset + threads * ring_floats(state) * sizeof(float);
    return NULL;
}

const tap_routine tap_routine_conv_pair = {
    .accepts = accepts,
    .packed_inputs = TAP_INPUT(1),
    .prepare = prepare,
};
