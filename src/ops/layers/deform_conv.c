// DeformConv: a convolution whose taps are each moved by an offset, and read between the pixels.

#include <math.h>

#include "ops/layers/matmul.h"
#include "ops/layers/window.h"
#include "ops/rules.h"

enum { X, WEIGHTS, OFFSETS, BIAS, MASK };

typedef struct deform_params {
    tap_window_params window; // first, so that the window's fields find it
    int64_t offset_group;
} deform_params;

static tap_status infer(const tap_node *node) {
    const deform_params *params = node->params;
    const tap_shape *x = &tap_input(node, X)->shape;
    tap_window window;
    TAP_TRY(tap_infer_conv(node, &params->window, BIAS, &window));
    const int64_t groups = params->offset_group;
    TAP_REQUIRE(groups > 0 && groups <= x->dims[1] && x->dims[1] % groups == 0,
                "'offset_group' must divide the %lld channels of '%s'", (long long)x->dims[1],
                node->inputs[X]->name);
    TAP_TRY(tap_shape_check(&(tap_shape){2, {x->dims[1], (int64_t)window.kernel_size}}));
    const int64_t taps = groups * (int64_t)window.kernel_size;
    TAP_TRY(tap_require_dims(node, OFFSETS, tap_window_output(&window, x, taps * (x->rank - 2))));
    return tap_require_dims(node, MASK, tap_window_output(&window, x, taps));
}

// Interpolates linearly along `axis` and those after it. The plane is zero outside its bounds.
static double sample(const double *plane, const tap_window *window, const double *point, int axis,
                     int64_t offset) {
    if (axis == TAP_WINDOW_AXES) {
        return plane[offset];
    }
    const int64_t size = window->axes[axis].input;
    if (!(point[axis] > -1 && point[axis] < (double)size)) {
        return 0;
    }
    const int64_t below = (int64_t)floor(point[axis]);
    double total = 0;
    for (int64_t i = tap_max(below, 0); i <= tap_min(below + 1, size - 1); i++) {
        const double share = 1 - fabs(point[axis] - (double)i);
        total += share * sample(plane, window, point, axis + 1, offset * size + i);
    }
    return total;
}

// Reads [channels, taps] values for one output position of one image.
static void gather_patch(const tap_node *node, const tap_window *window, const double *x,
                         size_t image, size_t position, double *patch) {
    const deform_params *params = node->params;
    const tap_shape *shape = &tap_input(node, X)->shape;
    const tap_tensor *mask = tap_optional_input(node, MASK);
    const size_t groups = (size_t)params->offset_group;
    const size_t channels = (size_t)shape->dims[1] / groups;
    const size_t taps = window->kernel_size;
    const size_t axes = (size_t)shape->rank - 2;
    int64_t at[TAP_WINDOW_AXES];
    tap_window_locate(window, position, at);
    for (size_t i = 0; i < groups * taps; i++) {
        const size_t plane = image * groups * taps + i;
        double point[TAP_WINDOW_AXES] = {0};
        int64_t tap = (int64_t)(i % taps);
        for (size_t back = 1; back <= axes; back++) {
            const size_t a = TAP_WINDOW_AXES - back;
            const size_t offset = ((plane + 1) * axes - back) * window->output_size + position;
            point[a] =
                (double)tap_window_source(&window->axes[a], at[a], tap % window->axes[a].kernel) +
                tap_real_at(tap_input(node, OFFSETS), offset);
            tap /= window->axes[a].kernel;
        }
        const double gain = mask ? tap_real_at(mask, plane * window->output_size + position) : 1;
        for (size_t c = i / taps * channels; c < (i / taps + 1) * channels; c++) {
            const double *source = x + (image * groups * channels + c) * window->input_size;
            patch[c * taps + i % taps] = gain * sample(source, window, point, 0, 0);
        }
    }
}

static tap_status evaluate(const tap_node *node, tap_arena *scratch) {
    const deform_params *params = node->params;
    const tap_tensor *y = tap_output(node, 0);
    tap_window window;
    TAP_TRY(tap_conv_window(node, &params->window, &window));
    const size_t groups = (size_t)params->window.group;
    const size_t filters = (size_t)y->shape.dims[1];
    const size_t depth = tap_tensor_count(tap_input(node, WEIGHTS)) / filters;
    const double *x = tap_tensor_doubles(tap_input(node, X), scratch);
    const double *weights = tap_tensor_doubles(tap_input(node, WEIGHTS), scratch);
    const double *bias = tap_doubles_or_zeros(node, BIAS, filters, scratch);
    double *patch = TAP_NEW(scratch, double, (depth * groups));
    TAP_CHECK_ALLOC(x && weights && bias && patch);
    for (size_t image = 0; image < (size_t)y->shape.dims[0]; image++) {
        for (size_t position = 0; position < window.output_size; position++) {
            gather_patch(node, &window, x, image, position, patch);
            for (size_t f = 0; f < filters; f++) {
                const double *part = patch + f / (filters / groups) * depth;
                tap_set_real(y, (image * filters + f) * window.output_size + position,
                             bias[f] + tap_dot(part, weights + f * depth, depth));
            }
        }
    }
    return NULL;
}

static const tap_field fields[] = {
    TAP_WINDOW_FIELDS,
    TAP_FIELD(tap_window_params, group),
    TAP_FIELD(deform_params, offset_group),
    {0},
};

const tap_op tap_op_deform_conv = {
    .name = "DeformConv",
    .inputs = {3, 5},
    .fields = fields,
    TAP_PARAMS(deform_params, .window = {.group = 1}, .offset_group = 1),
    .infer = infer,
    .evaluate = evaluate,
};
