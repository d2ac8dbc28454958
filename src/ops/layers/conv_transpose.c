// ConvTranspose, which spreads each input over the window that would have made it.

#include "ops/layers/matmul.h"
#include "ops/layers/window.h"
#include "ops/rules.h"

tap_status tap_conv_transpose_window(const tap_node *node, tap_window *window, tap_shape *result) {
    const tap_shape *weights = &tap_input(node, 1)->shape;
    const tap_ints kernel = {weights->dims + 2, (size_t)weights->rank - 2};
    return tap_window_resolve_transposed(node->params, &tap_input(node, 0)->shape, kernel, window,
                                         result);
}

static tap_status infer(const tap_node *node) {
    const tap_window_params *params = node->params;
    const tap_tensor *x = tap_input(node, 0);
    const tap_shape *weights = &tap_input(node, 1)->shape;
    TAP_TRY(tap_require_rank(node, 1, 3, TAP_MAX_RANK));
    TAP_TRY(tap_require_same_type(node, 1, 0));
    TAP_TRY(tap_require_same_type(node, 2, 0));
    tap_window window;
    tap_shape shape;
    TAP_TRY(tap_conv_transpose_window(node, &window, &shape));
    const int64_t channels = x->shape.dims[1];
    const int64_t groups = params->group;
    TAP_REQUIRE(groups > 0 && groups <= tap_max(channels, 1) && channels % groups == 0 &&
                    channels == weights->dims[0],
                "'%s' of shape %s does not match weights of %s in %lld group(s)",
                node->inputs[0]->name, tap_shape_text(&x->shape).chars,
                tap_shape_text(weights).chars, (long long)groups);
    shape.dims[1] = weights->dims[1] * groups;
    TAP_TRY(tap_require_count(node, 2, (size_t)shape.dims[1]));
    tap_declare(node, 0, x->dtype, &shape);
    return NULL;
}

static tap_status evaluate(const tap_node *node, tap_arena *scratch) {
    const tap_window_params *params = node->params;
    const tap_shape *weight_shape = &tap_input(node, 1)->shape;
    tap_window window;
    tap_shape shape;
    TAP_TRY(tap_conv_transpose_window(node, &window, &shape));
    const size_t groups = (size_t)params->group;
    const size_t images = (size_t)shape.dims[0] * groups;
    const size_t channels = (size_t)weight_shape->dims[0] / groups;
    const size_t filters = (size_t)weight_shape->dims[1];
    const size_t taps = window.kernel_size;

    // With channels last in both operands, what one tap adds to the result is a dot product.
    const double *x = tap_load_lanes(tap_input(node, 0),
                                     (tap_lanes){images, channels, window.output_size}, scratch);
    const double *weights =
        tap_load_lanes(tap_input(node, 1), (tap_lanes){groups, channels, filters * taps}, scratch);
    const double *bias = tap_doubles_or_zeros(node, 2, groups * filters, scratch);
    const size_t count = tap_tensor_count(tap_output(node, 0));
    double *y = TAP_NEW(scratch, double, count);
    int64_t *targets = TAP_NEW(scratch, int64_t, taps);
    TAP_CHECK_ALLOC(x && weights && bias && y && targets);

    for (size_t i = 0; i < count; i++) {
        y[i] = bias[i / window.input_size % (groups * filters)];
    }
    for (size_t position = 0; position < window.output_size; position++) {
        tap_window_sources(&window, position, targets);
        for (size_t plane = 0; plane < images * filters; plane++) {
            const double *pixel = x + (plane / filters * window.output_size + position) * channels;
            const double *kernel = weights + plane % (groups * filters) * taps * channels;
            double *sums = y + plane * window.input_size;
            for (size_t k = 0; k < taps; k++) {
                if (targets[k] >= 0) {
                    sums[targets[k]] += tap_dot(pixel, kernel + k * channels, channels);
                }
            }
        }
    }
    tap_set_doubles(tap_output(node, 0), y);
    return NULL;
}

static const tap_field fields[] = {
    TAP_WINDOW_FIELDS,
    TAP_FIELD(tap_window_params, group),
    TAP_FIELD(tap_window_params, output_padding),
    TAP_FIELD(tap_window_params, output_shape),
    {0},
};

// It has the multiply-adds of the convolution that it undoes, whose result is this op's input.
static double flops(const tap_node *node) {
    return tap_conv_shape_flops(&tap_input(node, 1)->shape, &tap_input(node, 0)->shape);
}

const tap_op tap_op_conv_transpose = {
    .name = "ConvTranspose",
    .inputs = {2, 3},
    .fields = fields,
    TAP_PARAMS(tap_window_params, .group = 1),
    .infer = infer,
    .evaluate = evaluate,
    .flops = flops,
};
