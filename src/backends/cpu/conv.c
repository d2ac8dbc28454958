// Channels-last convolution as a GEMM whose rows are output pixels, and whose segments point
// straight into the input. Each group is one product.

#include <string.h>

#include "backends/cpu/gemm.h"
#include "ops/layers/window.h"

// With fewer channels than this, one kernel position is too short a segment.
enum { FEW_CHANNELS = 32 };

typedef struct conv {
    tap_gemm gemm;
    tap_window window;
    size_t channels;   // of the input, in all groups
    bool merges_width; // a segment is a whole row of the kernel, rather than one position
    const float *zeros;
} conv;

// A kernel row that hangs over the left or right edge is copied, with its padding.
static const float *merge_row(const conv *state, const float *line, int64_t x, float *patch) {
    const tap_window_axis *width = &state->window.axes[2];
    if (x >= 0 && x + width->kernel <= width->input) {
        return line + (size_t)x * state->channels;
    }
    memset(patch, 0, state->gemm.depth * sizeof *patch);
    const int64_t begin = tap_max(x, 0);
    const int64_t end = tap_min(x + width->kernel, width->input);
    if (begin < end) {
        memcpy(patch + (size_t)(begin - x) * state->channels,
               line + (size_t)begin * state->channels,
               (size_t)(end - begin) * state->channels * sizeof *patch);
    }
    return patch;
}

// Writes every `step`th pointer, for the output pixel at `at`.
static void locate_pixel(const conv *state, const float *image, const int64_t at[TAP_WINDOW_AXES],
                         const float **pointer, size_t step, float *patch) {
    const tap_window_axis *axes = state->window.axes;
    const int64_t positions = state->merges_width ? 1 : axes[2].kernel;
    for (int64_t i = 0; i < axes[0].kernel; i++) {
        const int64_t z = tap_window_source(&axes[0], at[0], i);
        for (int64_t j = 0; j < axes[1].kernel; j++) {
            const int64_t y = tap_window_source(&axes[1], at[1], j);
            const bool has_line = z >= 0 && z < axes[0].input && y >= 0 && y < axes[1].input;
            const size_t pixel = has_line ? (size_t)((z * axes[1].input + y) * axes[2].input) : 0;
            const float *line = image + pixel * state->channels;
            for (int64_t k = 0; k < positions; k++, pointer += step) {
                const int64_t x = tap_window_source(&axes[2], at[2], k);
                if (has_line && state->merges_width) {
                    *pointer = merge_row(state, line, x, patch);
                    patch += state->gemm.depth;
                } else if (has_line && x >= 0 && x < axes[2].input) {
                    *pointer = line + (size_t)x * state->channels;
                } else {
                    *pointer = state->zeros;
                }
            }
        }
    }
}

static void locate_rows(const tap_gemm *gemm, const tap_gemm_rows *rows) {
    const conv *state = (const conv *)gemm;
    const tap_window *window = &state->window;
    const tap_shape outputs = {
        3, {window->axes[0].output, window->axes[1].output, window->axes[2].output}};
    const size_t image_floats = window->input_size * state->channels;
    const float *image = rows->input + rows->first / window->output_size * image_floats +
                         rows->product * gemm->panels.depth;
    int64_t at[TAP_WINDOW_AXES];
    tap_window_locate(window, rows->first % window->output_size, at);
    for (size_t r = 0; r < rows->count; r++) {
        if (r && !tap_index_next(&outputs, at)) {
            image += image_floats;
        }
        locate_pixel(state, image, at, rows->pointers + r, gemm->kernels->gemm_rows,
                     rows->patch + r * gemm->patch_floats);
    }
}

static bool accepts(const tap_node *node) {
    return node->op == &tap_op_cpu_conv;
}

static tap_status prepare(const tap_cpu *cpu, tap_arena *arena, tap_step *step) {
    const tap_node *node = step->node;
    const tap_window_params *params = ((const tap_fused_params *)node->params)->base;
    const tap_shape *weights = &tap_input(node, 1)->shape;
    conv *state = TAP_NEW(arena, conv, 1);
    TAP_CHECK_ALLOC(state);
    TAP_TRY(tap_conv_window(node, params, &state->window));

    const size_t groups = (size_t)params->group;
    const size_t filters = (size_t)weights->dims[0];
    const size_t channels = (size_t)weights->dims[1];
    const size_t taps = state->window.kernel_size;
    const tap_window_axis *width = &state->window.axes[2];
    state->channels = channels * groups;
    state->merges_width = groups == 1 && width->dilation == 1 && channels < FEW_CHANNELS;
    const size_t merged = state->merges_width ? (size_t)width->kernel : 1;
    state->gemm = (tap_gemm){
        .products = groups,
        .rows = tap_tensor_count(tap_output(node, 0)) / filters,
        .segments = taps / merged,
        .depth = channels * merged,
        .patch_floats = state->merges_width ? taps * channels : 0,
        .panels = {.matrices = groups,
                   .segments = taps,
                   .depth = channels,
                   .columns = filters / groups,
                   .segment_stride = 1,
                   .depth_stride = taps,
                   .column_stride = channels * taps},
        .output_stride = filters,
        .product_stride = filters / groups,
        .bias_stride = filters / groups,
        .locate_rows = locate_rows,
    };
    state->zeros = TAP_NEW(arena, float, state->gemm.depth);
    TAP_CHECK_ALLOC(state->zeros);
    step->kernel = "indirect_gemm";
    return tap_gemm_prepare(cpu, arena, &state->gemm, step);
}

const tap_routine tap_routine_conv = {
    .accepts = accepts,
    .layout = {.inputs = TAP_INPUT(0) | TAP_INPUT(TAP_RESIDUAL_INPUT), .is_required = true},
    .packed_inputs = TAP_INPUT(1),
    .prepare = prepare,
};
