// ConvTranspose and MaxUnpool, which spread each input over the window that would have made it.

#include "ops/layers/matmul.h"
#include "ops/layers/window.h"
#include "ops/rules.h"

tap_status tap_conv_transpose_window(const tap_node *node, tap_window *window, tap_shape *result) {
    const tap_shape *weights = &tap_input(node, 1)->shape;
    const tap_ints kernel = {weights->dims + 2, (size_t)weights->rank - 2};
    return tap_window_resolve_transposed(node->params, &tap_input(node, 0)->shape, kernel, window,
                                         result);
}

static tap_status infer_conv(const tap_node *node) {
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

// Widens a tensor seen as `lanes`, so that each lane is contiguous. NULL if memory runs out.
static double *load_lanes(const tap_tensor *tensor, tap_lanes lanes, tap_arena *arena) {
    double *values = TAP_NEW(arena, double, tap_tensor_count(tensor));
    for (size_t lane = 0; values && lane < lanes.outer * lanes.inner; lane++) {
        tap_load_reals(tap_lane(tensor, lanes, lane), lanes.extent, values + lane * lanes.extent);
    }
    return values;
}

static tap_status evaluate_conv(const tap_node *node, tap_arena *scratch) {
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
    const double *x =
        load_lanes(tap_input(node, 0), (tap_lanes){images, channels, window.output_size}, scratch);
    const double *weights =
        load_lanes(tap_input(node, 1), (tap_lanes){groups, channels, filters * taps}, scratch);
    const double *bias = tap_reals_or_zeros(node, 2, groups * filters, scratch);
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
    tap_set_reals(tap_output(node, 0), y);
    return NULL;
}

static const tap_field conv_fields[] = {
    TAP_WINDOW_FIELDS,
    TAP_FIELD(tap_window_params, group),
    TAP_FIELD(tap_window_params, output_padding),
    TAP_FIELD(tap_window_params, output_shape),
    {0},
};

// It has the multiply-adds of the convolution that it undoes, whose result is this op's input.
static double conv_flops(const tap_node *node) {
    return tap_conv_shape_flops(&tap_input(node, 1)->shape, &tap_input(node, 0)->shape);
}

const tap_op tap_op_conv_transpose = {
    .name = "ConvTranspose",
    .inputs = {2, 3},
    .fields = conv_fields,
    TAP_PARAMS(tap_window_params, .group = 1),
    .infer = infer_conv,
    .evaluate = evaluate_conv,
    .flops = conv_flops,
};

// Works an axis at a time, as MaxUnpool may have more of them than a window holds.
static tap_status unpool_shape(const tap_window_params *params, tap_shape *shape) {
    const size_t count = params->kernel_shape.count;
    const tap_ints strides = params->strides;
    const tap_ints pads = params->pads;
    TAP_REQUIRE(count + 2 == (size_t)shape->rank && (!strides.count || strides.count == count) &&
                    (!pads.count || pads.count == 2 * count),
                "'kernel_shape', 'strides' and 'pads' must match an input of %s",
                tap_shape_text(shape).chars);
    for (size_t i = 0; i < count; i++) {
        const int64_t ends[] = {pads.count ? pads.at[i] : 0, pads.count ? pads.at[count + i] : 0};
        const int64_t stride = strides.count ? strides.at[i] : 1;
        const tap_window_params axis = {.strides = {&stride, 1}, .pads = {ends, 2}};
        const tap_shape line = {3, {1, 1, shape->dims[2 + i]}};
        tap_window window;
        tap_shape result;
        TAP_TRY(tap_window_resolve_transposed(
            &axis, &line, (tap_ints){params->kernel_shape.at + i, 1}, &window, &result));
        shape->dims[2 + i] = result.dims[2];
    }
    return NULL;
}

static tap_status infer_unpool(const tap_node *node) {
    const tap_tensor *x = tap_input(node, 0);
    TAP_TRY(tap_require_dims(node, 1, x->shape));
    TAP_TRY(tap_require_whole(node, 1));
    TAP_TRY(tap_require_count(node, 2, (size_t)x->shape.rank));
    tap_shape shape = x->shape;
    const tap_tensor *given = tap_optional_input(node, 2);
    TAP_TRY(given ? tap_read_list(given, &shape) : unpool_shape(node->params, &shape));
    tap_declare(node, 0, x->dtype, &shape);
    return NULL;
}

static tap_status evaluate_unpool(const tap_node *node, tap_arena *scratch) {
    const size_t count = tap_tensor_count(tap_output(node, 0));
    const double *x = tap_tensor_reals(tap_input(node, 0), scratch);
    const int64_t *indices = tap_tensor_ints(tap_input(node, 1), scratch);
    double *y = TAP_NEW(scratch, double, count);
    TAP_CHECK_ALLOC(x && indices && y);
    for (size_t i = 0; i < tap_tensor_count(tap_input(node, 0)); i++) {
        TAP_TRY(tap_require_below(node, 1, indices[i], (int64_t)count));
        y[indices[i]] = x[i];
    }
    tap_set_reals(tap_output(node, 0), y);
    return NULL;
}

static const tap_field unpool_fields[] = {
    TAP_REQUIRED_FIELD(tap_window_params, kernel_shape),
    TAP_FIELD(tap_window_params, strides),
    TAP_FIELD(tap_window_params, pads),
    {0},
};

const tap_op tap_op_max_unpool = {
    .name = "MaxUnpool",
    .inputs = {2, 3},
    .shape_inputs = TAP_INPUT(2),
    .fields = unpool_fields,
    TAP_PARAMS(tap_window_params, 0),
    .infer = infer_unpool,
    .evaluate = evaluate_unpool,
};
