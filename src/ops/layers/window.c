#include "ops/layers/window.h"

// Keeps every product of a size, stride and dilation far from overflow.
#define LARGEST_SETTING ((int64_t)1 << 26)

const char *const tap_auto_pad_names[] = {"NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID", NULL};

static tap_status check_list(const char *name, tap_ints list, size_t count, int64_t least) {
    TAP_REQUIRE(!list.count || list.count == count, "'%s' has %zu values but needs %zu", name,
                list.count, count);
    for (size_t i = 0; i < list.count; i++) {
        TAP_REQUIRE(list.at[i] >= least && list.at[i] <= LARGEST_SETTING, "'%s' cannot hold %lld",
                    name, (long long)list.at[i]);
    }
    return NULL;
}

static int64_t item(tap_ints list, size_t index, int64_t absent) {
    return list.count ? list.at[index] : absent;
}

static bool is_padded_to_same(const tap_window_params *params) {
    return params->auto_pad == TAP_PAD_SAME_UPPER || params->auto_pad == TAP_PAD_SAME_LOWER;
}

static tap_status fit(tap_window_axis *axis, const tap_window_params *params) {
    const int64_t span = tap_window_span(axis);
    if (is_padded_to_same(params)) {
        axis->output = (axis->input + axis->stride - 1) / axis->stride;
        const int64_t total = tap_max((axis->output - 1) * axis->stride + span - axis->input, 0);
        axis->pad_before = (total + (params->auto_pad == TAP_PAD_SAME_LOWER)) / 2;
        axis->pad_after = total - axis->pad_before;
        return NULL;
    }
    const int64_t room = axis->input + axis->pad_before + axis->pad_after - span;
    const int64_t reach = params->ceil_mode ? room + axis->stride - 1 : room;
    TAP_REQUIRE(reach >= 0, "a window of %lld does not fit in a padded input of %lld",
                (long long)span, (long long)(room + span));
    axis->output = reach / axis->stride + 1;
    // Ceil mode never adds a window that starts beyond the input.
    if (params->ceil_mode && tap_window_source(axis, axis->output - 1, 0) >= axis->input) {
        axis->output--;
    }
    return NULL;
}

// Finds the input from which the window would give an output of `size`.
static void fit_transposed(tap_window_axis *axis, const tap_window_params *params, size_t index,
                           int64_t size) {
    const int64_t span = tap_window_span(axis);
    const int64_t full = (size - 1) * axis->stride + span + item(params->output_padding, index, 0);
    axis->output = size;
    if (params->output_shape.count || is_padded_to_same(params)) {
        axis->input = item(params->output_shape, index, size * axis->stride);
        const int64_t total = tap_max(full - axis->input, 0);
        axis->pad_before = (total + (params->auto_pad != TAP_PAD_SAME_UPPER)) / 2;
        axis->pad_after = total - axis->pad_before;
    } else {
        axis->input = full - axis->pad_before - axis->pad_after;
    }
}

static tap_status resolve(const tap_window_params *params, const tap_shape *input, tap_ints kernel,
                          bool is_transposed, tap_window *window) {
    if (input->rank < 3 || input->rank > 2 + TAP_WINDOW_AXES) {
        return tap_fail(TAP_UNSUPPORTED,
                        "the input has shape %s, but needs a batch, channels and 1 to 3 more axes",
                        tap_shape_text(input).chars);
    }
    const size_t count = (size_t)input->rank - 2;
    TAP_REQUIRE(kernel.count, "attribute 'kernel_shape' is missing");
    TAP_TRY(check_list("kernel_shape", kernel, count, 1));
    TAP_TRY(check_list("strides", params->strides, count, 1));
    TAP_TRY(check_list("dilations", params->dilations, count, 1));
    TAP_TRY(check_list("pads", params->pads, 2 * count, 0));
    TAP_TRY(check_list("output_padding", params->output_padding, count, 0));
    TAP_TRY(check_list("output_shape", params->output_shape, count, 0));

    const tap_ints pads = params->auto_pad == TAP_PAD_VALID ? (tap_ints){0} : params->pads;
    tap_shape inputs = {0};
    tap_shape outputs = {0};
    tap_shape kernels = {0};
    for (size_t a = 0; a < TAP_WINDOW_AXES; a++) {
        tap_window_axis *axis = &window->axes[a];
        *axis = (tap_window_axis){.input = 1, .output = 1, .kernel = 1, .stride = 1, .dilation = 1};
        if (a + count >= TAP_WINDOW_AXES) {
            const size_t i = a + count - TAP_WINDOW_AXES;
            axis->input = input->dims[2 + i];
            axis->kernel = kernel.at[i];
            axis->stride = item(params->strides, i, 1);
            axis->dilation = item(params->dilations, i, 1);
            axis->pad_before = item(pads, i, 0);
            axis->pad_after = item(pads, count + i, 0);
            if (is_transposed) {
                fit_transposed(axis, params, i, input->dims[2 + i]);
            } else {
                TAP_TRY(fit(axis, params));
            }
        }
        inputs.dims[inputs.rank++] = axis->input;
        outputs.dims[outputs.rank++] = axis->output;
        kernels.dims[kernels.rank++] = axis->kernel;
    }
    TAP_TRY(tap_shape_check(&inputs));
    TAP_TRY(tap_shape_check(&outputs));
    TAP_TRY(tap_shape_check(&kernels));
    window->input_size = tap_shape_count(&inputs);
    window->output_size = tap_shape_count(&outputs);
    window->kernel_size = tap_shape_count(&kernels);
    return NULL;
}

tap_status tap_window_resolve(const tap_window_params *params, const tap_shape *input,
                              tap_ints kernel, tap_window *window) {
    return resolve(params, input, kernel, false, window);
}

tap_status tap_window_resolve_transposed(const tap_window_params *params, const tap_shape *input,
                                         tap_ints kernel, tap_window *window, tap_shape *result) {
    TAP_TRY(resolve(params, input, kernel, true, window));
    *result = *input;
    for (int axis = 2; axis < input->rank; axis++) {
        result->dims[axis] = window->axes[axis + TAP_WINDOW_AXES - input->rank].input;
    }
    return NULL;
}

tap_window tap_window_of(const tap_node *node) {
    tap_window window = {0};
    if (node->op == &tap_op_conv_transpose) {
        tap_status_free(tap_conv_transpose_window(node, &window, &(tap_shape){0}));
        return window;
    }
    tap_status_free(node->op == &tap_op_conv ? tap_conv_window(node, node->params, &window)
                                             : tap_pool_window(node, &window));
    return window;
}

tap_shape tap_window_output(const tap_window *window, const tap_shape *input, int64_t channels) {
    tap_shape shape = *input;
    shape.dims[1] = channels;
    for (int axis = 2; axis < shape.rank; axis++) {
        shape.dims[axis] = window->axes[axis + TAP_WINDOW_AXES - shape.rank].output;
    }
    return shape;
}

void tap_window_locate(const tap_window *window, size_t output, int64_t at[TAP_WINDOW_AXES]) {
    for (int a = TAP_WINDOW_AXES - 1; a >= 0; a--) {
        at[a] = (int64_t)output % window->axes[a].output;
        output /= (size_t)window->axes[a].output;
    }
}

void tap_window_sources(const tap_window *window, size_t output, int64_t *sources) {
    const tap_window_axis depth = window->axes[0];
    const tap_window_axis height = window->axes[1];
    const tap_window_axis width = window->axes[2];
    int64_t at[TAP_WINDOW_AXES];
    tap_window_locate(window, output, at);
    for (int64_t i = 0; i < depth.kernel; i++) {
        const int64_t z = tap_window_source(&depth, at[0], i);
        for (int64_t j = 0; j < height.kernel; j++) {
            const int64_t y = tap_window_source(&height, at[1], j);
            const bool has_row = z >= 0 && z < depth.input && y >= 0 && y < height.input;
            for (int64_t k = 0; k < width.kernel; k++) {
                const int64_t x = tap_window_source(&width, at[2], k);
                const bool is_inside = has_row && x >= 0 && x < width.input;
                *sources++ = is_inside ? (z * height.input + y) * width.input + x : -1;
            }
        }
    }
}

size_t tap_window_padded_size(const tap_window *window, size_t output) {
    int64_t at[TAP_WINDOW_AXES];
    tap_window_locate(window, output, at);
    size_t size = 1;
    for (int a = 0; a < TAP_WINDOW_AXES; a++) {
        const tap_window_axis *axis = &window->axes[a];
        size *= (size_t)tap_window_taps_before(axis, at[a], axis->input + axis->pad_after);
    }
    return size;
}
