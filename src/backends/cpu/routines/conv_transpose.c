// A transposed convolution as several small ordinary ones. The outputs that lie alike among the
// strides form a phase: they all meet the same few taps, so each phase of each group is one
// product.

#include "backends/cpu/gemm/gemm.h"
#include "backends/cpu/products.h"

// The window is that of the convolution that this undoes: its `output` is this node's input.
typedef struct transposed {
    tap_gemm gemm;
    tap_window window;
    tap_shape strides;
    tap_shape taps;  // of a phase
    tap_shape steps; // the most outputs that a phase has
} transposed;

// Along one axis, output `first + i * stride` of a phase meets its tap j at input
// `source + i - j * dilation`.
typedef struct phase_axis {
    int64_t phase;
    int64_t first;
    int64_t source;
} phase_axis;

static phase_axis phase_along(const tap_window_axis *axis, int64_t phase) {
    const int64_t offset = phase * axis->dilation - axis->pad_before;
    const int64_t first = (offset % axis->stride + axis->stride) % axis->stride;
    return (phase_axis){phase, first, (first - offset) / axis->stride};
}

static size_t split_index(size_t index, const tap_shape *shape, int64_t at[TAP_WINDOW_AXES]) {
    for (int axis = TAP_WINDOW_AXES - 1; axis >= 0; axis--) {
        at[axis] = (int64_t)(index % (size_t)shape->dims[axis]);
        index /= (size_t)shape->dims[axis];
    }
    return index;
}

static void list_pieces(const transposed *state, const tap_strip *strip, const char *image,
                        const phase_axis *phases, const int64_t at[TAP_WINDOW_AXES]) {
    const tap_gemm *gemm = &state->gemm;
    const tap_window_axis *axes = state->window.axes;
    const size_t pixel_bytes = gemm->rhs.groups * gemm->depth * gemm->lhs.element_bytes;
    const void **indirection = strip->room;
    int64_t tap[TAP_WINDOW_AXES] = {0};
    do {
        bool has_line = true;
        int64_t pixel = 0;
        int64_t x = 0;
        for (int a = 0; a < TAP_WINDOW_AXES; a++) {
            x = phases[a].source + at[a] - tap[a] * axes[a].dilation;
            has_line &= phases[a].phase + tap[a] * axes[a].stride < axes[a].kernel &&
                        (a == TAP_WINDOW_AXES - 1 || (x >= 0 && x < axes[a].output));
            pixel = pixel * axes[a].output + x;
        }
        for (size_t r = 0; r < strip->result.rows; r++, x++, pixel++) {
            const bool is_inside = has_line && x >= 0 && x < axes[2].output;
            indirection[r * gemm->segments] =
                is_inside ? image + (size_t)pixel * pixel_bytes : strip->lhs->zeros;
        }
        indirection++;
    } while (tap_index_next(&state->taps, tap));
}

// A strip keeps to one line, along which its results are evenly spaced.
static void locate(const tap_gemm *gemm, tap_strip *strip) {
    const transposed *state = (const transposed *)gemm;
    const tap_window_axis *axes = state->window.axes;
    int64_t phase[TAP_WINDOW_AXES];
    int64_t at[TAP_WINDOW_AXES];
    const size_t group = split_index(strip->product, &state->strides, phase);
    const size_t image = split_index(strip->first, &state->steps, at);
    strip->count = tap_min_size(strip->count, (size_t)(state->steps.dims[2] - at[2]));
    strip->result = (tap_output_tile){image, group * gemm->rhs.columns};
    phase_axis phases[TAP_WINDOW_AXES];
    int64_t left = 0;
    for (int a = 0; a < TAP_WINDOW_AXES; a++) {
        phases[a] = phase_along(&axes[a], phase[a]);
        const int64_t output = phases[a].first + at[a] * axes[a].stride;
        left = axes[a].input - output;
        if (left <= 0) {
            return;
        }
        strip->result.row = strip->result.row * (size_t)axes[a].input + (size_t)output;
    }
    strip->result.row_step = (size_t)axes[2].stride;
    strip->result.rows =
        tap_min_size(strip->count, tap_divide_up((size_t)left, strip->result.row_step));
    const size_t offset = image * state->window.output_size * gemm->rhs.groups + group;
    list_pieces(state, strip, strip->lhs->elements + offset * gemm->depth * gemm->lhs.element_bytes,
                phases, at);
    strip->job->indirection = strip->room;
}

static bool accepts(const tap_node *node) {
    return tap_product_op(node) == &tap_op_conv_transpose;
}

static tap_status prepare(const tap_cpu *cpu, tap_arena *arena, tap_step *step) {
    const tap_node main = tap_main_node(step->node);
    const tap_node *node = &main;
    const tap_shape *weights = &tap_input(node, 1)->shape;
    transposed *state = TAP_NEW(arena, transposed, 1);
    TAP_CHECK_ALLOC(state);
    tap_shape result;
    TAP_TRY(tap_conv_transpose_window(node, &state->window, &result));

    const size_t groups = (size_t)((const tap_window_params *)node->params)->group;
    const size_t channels = (size_t)weights->dims[0] / groups;
    const size_t filters = (size_t)weights->dims[1];
    const size_t taps = state->window.kernel_size;
    tap_rhs right = {groups, channels, filters, channels * filters * taps, filters * taps, taps};
    state->strides.rank = state->taps.rank = state->steps.rank = TAP_WINDOW_AXES;
    for (int a = 0; a < TAP_WINDOW_AXES; a++) {
        const tap_window_axis *axis = &state->window.axes[a];
        right.kernel[a] = (size_t)axis->kernel;
        right.phases[a] = (size_t)axis->stride;
        state->strides.dims[a] = axis->stride;
        state->taps.dims[a] = (axis->kernel + axis->stride - 1) / axis->stride;
        state->steps.dims[a] = (axis->input + axis->stride - 1) / axis->stride;
    }
    state->gemm = (tap_gemm){
        .products = groups * tap_shape_count(&state->strides),
        .rows = (size_t)result.dims[0] * tap_shape_count(&state->steps),
        .segments = tap_shape_count(&state->taps),
        .rhs = right,
        .bias = 2,
        .row_room = tap_shape_count(&state->taps) * sizeof(void *),
        .locate = locate,
    };
    return tap_gemm_prepare(cpu, arena, &state->gemm, step);
}

const tap_routine tap_routine_conv_transpose = {
    .accepts = accepts,
    .layout = {.inputs = TAP_INPUT(0), .is_required = true},
    .packed_inputs = TAP_INPUT(1),
    .prepare = prepare,
};
