// Convolution by Winograd's method. For a block of tiles, the inputs are spread to the points, each
// point is one product, and the outputs are gathered from those.

#include <math.h>

#include "backends/cpu/epilogue/run.h"
#include "backends/cpu/gemm/rhs.h"
#include "backends/cpu/products.h"
#include "backends/cpu/winograd/direct.h"
#include "backends/cpu/winograd/tiling.h"

typedef struct winograd {
    tap_loop loop; // over each part of the columns of each block
    tap_window window;
    tap_tiling tiling;
    tap_epilogue_plan epilogue;
    tap_winograd_weights weights;
    const float *zeros;
    size_t parts;
    size_t input_stride; // these two in a worker's room, from one point to the next
    size_t output_stride;
    size_t worker_bytes; // the inputs at the points, the outputs there, and a flag for each tile
} winograd;

// Neighbouring bundles of one line.
typedef struct run {
    size_t image;
    size_t top; // these two in the output
    size_t left;
    size_t bundles;
} run;

static run run_at(const tap_tiling *t, size_t bundle, size_t end) {
    const size_t line = bundle / t->bundles_across;
    const size_t across = bundle % t->bundles_across;
    return (run){line / t->bundles_down, line % t->bundles_down * t->height,
                 across * t->width * t->dilation,
                 tap_min_size(end - bundle, t->bundles_across - across)};
}

// Where a block's tiles are in a worker's room.
typedef struct cursor {
    float *points;
    bool *is_direct;
} cursor;

static tap_winograd_tile blank_tile(const winograd *state) {
    return (tap_winograd_tile){state->loop.kernels, state->tiling.form, &state->weights};
}

// Lists the pixels of the run's tile whose first output is in column `place`. Positions are
// unsigned, so that one comparison finds the padding on both sides.
static inline void list_pixels(const tap_work *work, const run *r, size_t place,
                               const float **pixels) {
    const winograd *state = work->state;
    const tap_tiling *t = &state->tiling;
    const tap_window_axis *axes = state->window.axes;
    const size_t channels = state->weights.points.k_steps;
    const size_t height = (size_t)axes[1].input;
    const size_t width = (size_t)axes[2].input;
    const size_t side = t->form->points;
    const size_t top = r->top - (size_t)axes[1].pad_before;
    const size_t left = place - (size_t)axes[2].pad_before;
    const float *image = tap_floats_in(work->node, 0) + r->image * height * width * channels;
    for (size_t i = 0; i < (t->form->is_square ? side : 1); i++) {
        const size_t limit = top + i < height ? width : 0;
        for (size_t j = 0, x = left; j < side; j++, x += t->dilation) {
            *pixels++ = x < limit ? image + ((top + i) * width + x) * channels : state->zeros;
        }
    }
}

static void spread_run(const tap_work *work, const run *r, cursor *at) {
    const winograd *state = work->state;
    const tap_tiling *t = &state->tiling;
    const size_t channels = state->weights.points.k_steps;
    const size_t width = (size_t)state->window.axes[2].output;
    const size_t rows = tap_min_size(t->height, (size_t)state->window.axes[1].output - r->top);
    tap_winograd_tile tile = blank_tile(state);
    size_t left = r->left;
    for (size_t b = 0; b < r->bundles; b++, left += (t->width - 1) * t->dilation) {
        for (size_t phase = 0; phase < t->dilation; phase++, left++, at->points += channels) {
            list_pixels(work, r, left, tile.pixels);
            t->form->spread(tile.pixels, channels, at->points, state->input_stride);
            size_t columns = t->width;
            while (columns && left + (columns - 1) * t->dilation >= width) {
                columns--;
            }
            *at->is_direct++ = tap_tile_needs_direct(&tile, rows, columns);
        }
    }
}

static void gather_run(const tap_work *work, const run *r, size_t column, size_t columns,
                       cursor *at) {
    const winograd *state = work->state;
    const tap_tiling *t = &state->tiling;
    const size_t filters = state->epilogue.columns;
    const size_t height = (size_t)state->window.axes[1].output;
    const size_t width = (size_t)state->window.axes[2].output;
    const size_t rows = tap_min_size(t->height, height - r->top);
    const size_t corner = (r->image * height + r->top) * width;
    const tap_kernel_epilogue epilogue =
        tap_kernel_epilogue_at(&state->epilogue, work->node, corner, column);
    float *y = tap_floats_out(work->node) + corner * filters + column;
    size_t left = r->left;
    for (size_t b = 0; b < r->bundles; b++, left += (t->width - 1) * t->dilation) {
        for (size_t phase = 0; phase < t->dilation; phase++, left++, at->points += columns) {
            size_t offsets[TAP_WINOGRAD_MAX_POINTS];
            for (size_t i = 0; i < t->height; i++) {
                const size_t limit = i < rows ? width : 0;
                for (size_t j = 0, x = left; j < t->width; j++, x += t->dilation) {
                    offsets[i * t->width + j] = x < limit ? (i * width + x) * filters : SIZE_MAX;
                }
            }
            if (*at->is_direct++) {
                tap_winograd_tile tile = blank_tile(state);
                list_pixels(work, r, left, tile.pixels);
                tap_convolve_tile(&tile, tap_input(work->node, 1), column, columns, offsets, y,
                                  &epilogue);
            } else {
                t->form->gather(at->points, state->output_stride, columns, offsets, y, &epilogue);
            }
        }
    }
    for (size_t i = 0; i < rows; i++) {
        const tap_output_tile line = {corner + i * width + r->left, column,
                                      tap_min_size(left, width) - r->left, columns, 1};
        tap_run_epilogue(&state->epilogue, work->node, &line);
    }
}

static const char *panel_at(const winograd *state, size_t point, size_t column) {
    const tap_panels *panels = &state->weights.points;
    return state->weights.packed +
           (point * panels->count + column / panels->layout.nr) * panels->bytes;
}

// Memory to bring into the cache.
typedef struct upcoming {
    uintptr_t at;
    size_t bytes;
} upcoming;

enum { STREAMS = 3 };

// Along a single line, the pixels that a block will write and add, and those that the next will
// read, each lie together.
static void find_streams(const tap_work *work, size_t first, size_t last,
                         upcoming streams[STREAMS]) {
    const winograd *state = work->state;
    const tap_tiling *t = &state->tiling;
    const tap_window_axis *width = &state->window.axes[2];
    const run r = run_at(t, first, last);
    const size_t pixels = r.bundles * t->width * t->dilation;
    const size_t line = r.image * (size_t)state->window.axes[1].output + r.top;
    const size_t output_bytes = state->epilogue.columns * sizeof(float);
    const size_t input_bytes = state->weights.points.k_steps * sizeof(float);
    const size_t written = (line * (size_t)width->output + r.left) * output_bytes;
    const size_t read = line * (size_t)width->input + r.left + pixels +
                        (size_t)(tap_window_span(width) - 1 - width->pad_before);
    const float *residual = tap_floats_in(work->node, state->epilogue.residual);
    streams[0] = (upcoming){(uintptr_t)tap_floats_out(work->node) + written, pixels * output_bytes};
    streams[1] = (upcoming){(uintptr_t)residual + written, residual ? pixels * output_bytes : 0};
    streams[2] = (upcoming){(uintptr_t)tap_floats_in(work->node, 0) + read * input_bytes,
                            pixels * input_bytes};
}

// Takes the next `bytes`, or the rest of one stream.
static upcoming take_upcoming(upcoming streams[STREAMS], size_t bytes) {
    upcoming *stream = streams;
    while (!stream->bytes && stream + 1 < streams + STREAMS) {
        stream++;
    }
    const upcoming taken = {stream->at, tap_min_size(bytes, stream->bytes)};
    *stream = (upcoming){stream->at + taken.bytes, stream->bytes - taken.bytes};
    return taken;
}

// It fetches the `streams`, if there are any. Otherwise it fetches weights, and `next` is the
// column whose weights will be wanted after these.
static void multiply(const winograd *state, size_t tiles, size_t column, size_t columns,
                     size_t next, upcoming streams[STREAMS], const float *inputs, float *outputs) {
    const size_t streamed = streams[0].bytes + streams[1].bytes + streams[2].bytes;
    const tap_panels *panels = &state->weights.points;
    const size_t points = state->tiling.points;
    tap_gemm_job job = {
        .rows = tiles,
        .columns = columns,
        .segments = 1,
        .depth = panels->k_steps,
        .a_row_bytes = panels->k_steps * sizeof(float),
        .panel_bytes = panels->bytes,
        .c_stride = columns,
        .epilogue = {.low = -INFINITY, .high = INFINITY},
        .upcoming_bytes = tap_divide_up(columns, panels->layout.nr) * panels->bytes,
    };
    for (size_t point = 0; point < points; point++) {
        job.a = inputs + point * state->input_stride;
        job.b = panel_at(state, point, column);
        job.c = outputs + point * state->output_stride;
        job.upcoming = (uintptr_t)(point + 1 < points ? panel_at(state, point + 1, column)
                                                      : panel_at(state, 0, next));
        if (streamed) {
            const upcoming own =
                take_upcoming(streams, tap_divide_up(streamed, points - STREAMS + 1));
            job.upcoming = own.at;
            job.upcoming_bytes = own.bytes;
        }
        state->loop.kernels->floats.run(&job);
    }
}

static void run_items(const void *context, size_t begin, size_t end, size_t worker) {
    const tap_work *work = context;
    const winograd *state = work->state;
    const tap_tiling *t = &state->tiling;
    const size_t filters = state->epilogue.columns;
    const size_t share = tap_round_up(tap_divide_up(filters, state->parts), t->block_columns);
    float *inputs = (float *)(work->workspace + worker * state->worker_bytes);
    float *outputs = inputs + t->points * state->input_stride;
    bool *is_direct = (bool *)(outputs + t->points * state->output_stride);
    for (size_t item = begin; item < end; item++) {
        const size_t first = item / state->parts * t->block_bundles;
        const size_t last = tap_min_size(first + t->block_bundles, t->bundles);
        cursor spread = {inputs, is_direct};
        for (size_t bundle = first; bundle < last && (item == begin || item % state->parts == 0);) {
            const run r = run_at(t, bundle, last);
            spread_run(work, &r, &spread);
            bundle += r.bundles;
        }
        upcoming streams[STREAMS] = {0};
        if (t->weights_stay && !t->form->is_square) {
            find_streams(work, first, last, streams);
        }
        const size_t start = item % state->parts * share;
        const size_t stop = tap_min_size(start + share, filters);
        for (size_t column = start; column < stop; column += t->block_columns) {
            const size_t columns = tap_min_size(t->block_columns, stop - column);
            multiply(state, (last - first) * t->dilation, column, columns,
                     column + columns < stop ? column + columns : start, streams, inputs, outputs);
            cursor gathered = {outputs, is_direct};
            for (size_t bundle = first; bundle < last;) {
                const run r = run_at(t, bundle, last);
                gather_run(work, &r, column, columns, &gathered);
                bundle += r.bundles;
            }
        }
    }
}

static bool accepts(const tap_node *node) {
    return tap_product_op(node) == &tap_op_conv && node->inputs[1]->kind == TAP_VALUE_WEIGHT &&
           ((const tap_window_params *)tap_main_node(node).params)->group == 1 &&
           node->constraint == TAP_UNCONSTRAINED;
}

static tap_status prepare(const tap_cpu *cpu, tap_arena *arena, tap_step *step) {
    const tap_node main = tap_main_node(step->node);
    const tap_node *node = &main;
    const tap_environment *environment = cpu->base.environment;
    winograd state = {.epilogue = tap_plan_epilogue(&cpu->kernels, step->node, 2)};
    TAP_TRY(tap_conv_window(node, node->params, &state.window));
    state.tiling = tap_choose_tiling(cpu, node, &state.window);
    const tap_tiling *t = &state.tiling;
    if (!t->form || environment->is_replay ||
        tap_method_for(cpu, node).panel.format != TAP_PANELS_FLOATS) {
        return NULL;
    }
    TAP_TRY(tap_pack_winograd(cpu, node, t->form, arena, &state.weights));
    state.zeros = TAP_NEW(arena, float, state.weights.points.k_steps);
    TAP_CHECK_ALLOC(state.zeros);

    const size_t threads = tap_threads_count(environment->threads);
    const size_t blocks = tap_divide_up(t->bundles, t->block_bundles);
    const size_t tiles = t->block_bundles * t->dilation;
    // With few blocks, threads share the columns, and each spreads the inputs for itself.
    const size_t column_blocks = tap_divide_up(state.epilogue.columns, t->block_columns);
    state.parts =
        blocks % threads && blocks < 4 * threads ? tap_min_size(threads, column_blocks) : 1;
    state.input_stride = tap_odd_stride(tiles * state.weights.points.k_steps);
    state.output_stride = tap_odd_stride(tiles * t->block_columns);
    state.worker_bytes = t->points * (state.input_stride + state.output_stride) * sizeof(float) +
                         tap_round_up(tiles, TAP_DATA_ALIGNMENT);
    state.loop = (tap_loop){&cpu->kernels, run_items, blocks * state.parts,
                            tiles * tap_panels_bytes(&state.weights.points) / 64 / state.parts};
    step->workspace_bytes = state.worker_bytes * threads;
    return tap_step_loop(step, "winograd", &state, sizeof state, arena);
}

const tap_routine tap_routine_winograd = {
    .accepts = accepts,
    .layout = {.inputs = TAP_INPUT(0), .is_required = true},
    .packed_inputs = TAP_INPUT(1),
    .prepare = prepare,
};
