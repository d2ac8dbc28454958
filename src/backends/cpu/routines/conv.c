// Channels-last convolution as a GEMM whose rows are output pixels, and whose segments point
// straight into the input. Each group is one product.

#include <string.h>

#include "backends/cpu/block_ops.h"
#include "backends/cpu/gemm/gemm.h"
#include "backends/cpu/products.h"

// With fewer channels than this, one kernel position is too short a segment.
enum { FEW_CHANNELS = 32 };

typedef struct conv {
    tap_gemm gemm;
    tap_window window;
    size_t channels;    // of the input, in all groups
    size_t positions;   // the segments in a row of the kernel: 1 if the whole row is one
    size_t patch_bytes; // for each output pixel
    int64_t inside[2];  // the outputs along a line whose windows need no padding, and those after
} conv;

// Some neighbouring outputs along a line, and one row of the kernel.
typedef struct span {
    const char *line; // of the input, or NULL in the padding
    int64_t first;
    int64_t end;
    const void **indirection;
    char *patches;
} span;

// A kernel row that hangs over the left or right edge is copied, with its padding.
static const char *patch_row(const conv *state, const tap_lhs_data *left, const char *line,
                             int64_t x, char *patch) {
    const tap_window_axis *width = &state->window.axes[2];
    const size_t pixel_bytes = state->channels * state->gemm.lhs.element_bytes;
    memcpy(patch, left->zeros, (size_t)width->kernel * pixel_bytes);
    const int64_t begin = tap_max(x, 0);
    const int64_t end = tap_min(x + width->kernel, width->input);
    if (begin < end) {
        memcpy(patch + (size_t)(begin - x) * pixel_bytes, line + (size_t)begin * pixel_bytes,
               (size_t)(end - begin) * pixel_bytes);
    }
    return patch;
}

static void locate_edge(const conv *state, const tap_lhs_data *left, const span *s, int64_t begin,
                        int64_t end) {
    const tap_window_axis *width = &state->window.axes[2];
    const size_t pixel_bytes = state->channels * state->gemm.lhs.element_bytes;
    for (int64_t output = begin; output < end; output++) {
        const size_t row = (size_t)(output - s->first);
        const void **indirection = s->indirection + row * state->gemm.segments;
        for (size_t k = 0; k < state->positions; k++) {
            const int64_t x = tap_window_source(width, output, (int64_t)k);
            if (s->line && state->positions < (size_t)width->kernel) {
                *indirection =
                    patch_row(state, left, s->line, x, s->patches + row * state->patch_bytes);
            } else {
                const bool is_inside = s->line && x >= 0 && x < width->input;
                indirection[k] = is_inside ? s->line + (size_t)x * pixel_bytes : left->zeros;
            }
        }
    }
}

static void locate_span(const conv *state, const tap_lhs_data *left, const span *s) {
    const tap_window_axis *width = &state->window.axes[2];
    const int64_t begin = s->line ? tap_clamp(state->inside[0], s->first, s->end) : s->end;
    const int64_t end = tap_clamp(state->inside[1], begin, s->end);
    const size_t pixel_bytes = state->channels * state->gemm.lhs.element_bytes;
    const size_t segments = state->gemm.segments;
    const size_t step = (size_t)width->stride * pixel_bytes;
    locate_edge(state, left, s, s->first, begin);
    for (size_t k = 0; begin < end && k < state->positions; k++) {
        const char *pixel =
            s->line + (size_t)tap_window_source(width, begin, (int64_t)k) * pixel_bytes;
        const void **indirection = s->indirection + (size_t)(begin - s->first) * segments + k;
        for (size_t i = 0; i < (size_t)(end - begin); i++) {
            indirection[i * segments] = pixel + i * step;
        }
    }
    locate_edge(state, left, s, end, s->end);
}

// For the outputs of `s`, in the line at `at`.
static void locate_line(const conv *state, const tap_lhs_data *left, const char *image,
                        const int64_t at[TAP_WINDOW_AXES], span s) {
    const tap_window_axis *axes = state->window.axes;
    const size_t size = state->gemm.lhs.element_bytes;
    const size_t line_bytes = (size_t)axes[2].input * state->channels * size;
    for (int64_t i = 0; i < axes[0].kernel; i++) {
        const int64_t z = tap_window_source(&axes[0], at[0], i);
        for (int64_t j = 0; j < axes[1].kernel; j++) {
            const int64_t y = tap_window_source(&axes[1], at[1], j);
            const bool has_line = z >= 0 && z < axes[0].input && y >= 0 && y < axes[1].input;
            s.line = has_line ? image + (size_t)(z * axes[1].input + y) * line_bytes : NULL;
            locate_span(state, left, &s);
            s.indirection += state->positions;
            s.patches += state->gemm.depth * size;
        }
    }
}

static const char *first_channel(const conv *state, const tap_strip *strip) {
    return strip->lhs->elements +
           strip->product * state->gemm.rhs.depth * state->gemm.lhs.element_bytes;
}

static tap_output_tile result_of(const tap_gemm *gemm, const tap_strip *strip) {
    return (tap_output_tile){strip->first, strip->product * gemm->rhs.columns, strip->count,
                             .row_step = 1};
}

// The strip's room holds the indirection buffer, and then a padded copy for each row at an edge.
static void locate_windows(const tap_gemm *gemm, tap_strip *strip) {
    const conv *state = (const conv *)gemm;
    const tap_window *window = &state->window;
    const size_t image_bytes = window->input_size * state->channels * gemm->lhs.element_bytes;
    const void **indirection = strip->room;
    for (size_t done = 0; done < strip->count;) {
        const size_t pixel = strip->first + done;
        int64_t at[TAP_WINDOW_AXES];
        tap_window_locate(window, pixel % window->output_size, at);
        const size_t count =
            tap_min_size(strip->count - done, (size_t)(window->axes[2].output - at[2]));
        char *patches =
            (char *)(indirection + strip->count * gemm->segments) + done * state->patch_bytes;
        locate_line(state, strip->lhs,
                    first_channel(state, strip) + pixel / window->output_size * image_bytes, at,
                    (span){NULL, at[2], at[2] + (int64_t)count, indirection + done * gemm->segments,
                           patches});
        done += count;
    }
    strip->job->indirection = indirection;
    strip->result = result_of(gemm, strip);
}

// Each output pixel reads the input pixel in the same place.
static void locate_pixels(const tap_gemm *gemm, tap_strip *strip) {
    const conv *state = (const conv *)gemm;
    strip->job->a_row_bytes = state->channels * gemm->lhs.element_bytes;
    strip->job->a = first_channel(state, strip) + strip->first * strip->job->a_row_bytes;
    strip->result = result_of(gemm, strip);
}

static bool is_pointwise(const tap_window *window) {
    for (int axis = 0; axis < TAP_WINDOW_AXES; axis++) {
        if (!tap_window_axis_is_idle(&window->axes[axis])) {
            return false;
        }
    }
    return true;
}

static bool accepts(const tap_node *node) {
    const tap_op *op = tap_product_op(node);
    return op == &tap_op_conv || op == &tap_op_integer_conv || op == &tap_op_block_conv;
}

static tap_status prepare(const tap_cpu *cpu, tap_arena *arena, tap_step *step) {
    const tap_node main = tap_main_node(step->node);
    const tap_node *node = &main;
    const tap_window_params *params = node->params;
    const tap_shape *weights = &tap_input(node, 1)->shape;
    conv *state = TAP_NEW(arena, conv, 1);
    TAP_CHECK_ALLOC(state);
    TAP_TRY(tap_conv_window(node, params, &state->window));

    const tap_window_axis *axes = state->window.axes;
    const tap_window_axis *width = &axes[2];
    const size_t groups = (size_t)params->group;
    const size_t filters = (size_t)weights->dims[0] / groups;
    const size_t channels = (size_t)weights->dims[1];
    const size_t taps = state->window.kernel_size;
    const bool merges = groups == 1 && width->dilation == 1 && channels < FEW_CHANNELS;
    const int64_t reach = width->input + width->pad_before - tap_window_span(width);
    state->channels = channels * groups;
    state->positions = merges ? 1 : (size_t)width->kernel;
    state->inside[0] = (width->pad_before + width->stride - 1) / width->stride;
    state->inside[1] = reach < 0 ? 0 : reach / width->stride + 1;
    // A kernel may read a little past a patch.
    state->patch_bytes = merges ? tap_round_up(taps * channels * sizeof(float), 16) + 16 : 0;
    const size_t segments = taps / (size_t)width->kernel * state->positions;
    state->gemm = (tap_gemm){
        .products = groups,
        .rows = tap_tensor_count(tap_output(node, 0)) / (filters * groups),
        .segments = segments,
        .rhs = {groups,
                channels,
                filters,
                filters * channels * taps,
                taps,
                channels * taps,
                {(size_t)axes[0].kernel, (size_t)axes[1].kernel, (size_t)width->kernel},
                {1, 1, 1}},
        .bias = 2,
        .row_room = segments * sizeof(void *) + state->patch_bytes,
        .locate = is_pointwise(&state->window) ? locate_pixels : locate_windows,
    };
    return tap_gemm_prepare(cpu, arena, &state->gemm, step);
}

const tap_routine tap_routine_conv = {
    .accepts = accepts,
    .layout = {.inputs = TAP_INPUT(0), .is_required = true},
    .packed_inputs = TAP_INPUT(1),
    .prepare = prepare,
};
