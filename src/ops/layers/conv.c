#include "ops/layers/matmul.h"
#include "ops/layers/window.h"

tap_status tap_conv_window(const tap_node *node, const tap_window_params *params,
                           tap_window *window) {
    const tap_shape *weights = &tap_input(node, 1)->shape;
    const tap_ints kernel = {weights->dims + 2, (size_t)weights->rank - 2};
    return tap_window_resolve(params, &tap_input(node, 0)->shape, kernel, window);
}

tap_status tap_infer_conv(const tap_node *node, const tap_window_params *params, size_t bias,
                          tap_window *window) {
    const tap_tensor *x = tap_input(node, 0);
    const tap_shape *weights = &tap_input(node, 1)->shape;
    TAP_TRY(tap_require_rank(node, 1, 3, TAP_MAX_RANK));
    TAP_TRY(tap_require_same_type(node, 1, 0));
    TAP_TRY(tap_require_same_type(node, bias, 0));
    TAP_TRY(tap_require_count(node, bias, (size_t)weights->dims[0]));
    TAP_TRY(tap_conv_window(node, params, window));
    const int64_t groups = params->group;
    TAP_REQUIRE(groups > 0 && weights->dims[0] % groups == 0 && x->shape.dims[1] % groups == 0 &&
                    x->shape.dims[1] / groups == weights->dims[1],
                "an input of %s does not match weights of %s in %lld group(s)",
                tap_shape_text(&x->shape).chars, tap_shape_text(weights).chars, (long long)groups);
    const tap_shape shape = tap_window_output(window, &x->shape, weights->dims[0]);
    tap_declare(node, 0, x->dtype, &shape);
    return NULL;
}

bool tap_conv_is_depthwise(const tap_node *node) {
    const tap_window_params *params = node->params;
    const tap_shape *weights = &tap_input(node, 1)->shape;
    return weights->dims[1] == 1 && weights->dims[0] == params->group;
}

double tap_conv_shape_flops(const tap_shape *weights, const tap_shape *result) {
    return 2 * (double)tap_shape_count(result) * (double)tap_shape_span(weights, 1, weights->rank);
}

double tap_conv_flops(const tap_node *node) {
    return tap_conv_shape_flops(&tap_input(node, 1)->shape, &tap_output(node, 0)->shape);
}

static tap_status infer(const tap_node *node) {
    tap_window window;
    return tap_infer_conv(node, node->params, 2, &window);
}

static tap_status evaluate(const tap_node *node, tap_arena *scratch) {
    const tap_window_params *params = node->params;
    const tap_shape *weight_shape = &tap_input(node, 1)->shape;
    tap_window window;
    TAP_TRY(tap_conv_window(node, params, &window));
    const size_t groups = (size_t)params->group;
    const size_t images = (size_t)tap_input(node, 0)->shape.dims[0] * groups;
    const size_t filters = (size_t)weight_shape->dims[0] / groups;
    const size_t channels = (size_t)weight_shape->dims[1];
    const size_t depth = channels * window.kernel_size;

    const double *x = tap_tensor_doubles(tap_input(node, 0), scratch);
    const double *weights = tap_tensor_doubles(tap_input(node, 1), scratch);
    const double *bias = tap_doubles_or_zeros(node, 2, (size_t)weight_shape->dims[0], scratch);
    double *y = TAP_NEW(scratch, double, tap_tensor_count(tap_output(node, 0)));
    double *patch = TAP_NEW(scratch, double, depth);
    int64_t *sources = TAP_NEW(scratch, int64_t, window.kernel_size);
    TAP_CHECK_ALLOC(x && weights && bias && y && patch && sources);

    for (size_t position = 0; position < window.output_size; position++) {
        tap_window_sources(&window, position, sources);
        for (size_t image = 0; image < images; image++) {
            for (size_t c = 0; c < channels; c++) {
                const double *plane = x + (image * channels + c) * window.input_size;
                for (size_t k = 0; k < window.kernel_size; k++) {
                    patch[c * window.kernel_size + k] = sources[k] < 0 ? 0 : plane[sources[k]];
                }
            }
            for (size_t f = 0; f < filters; f++) {
                const size_t filter = image % groups * filters + f;
                y[(image * filters + f) * window.output_size + position] =
                    bias[filter] + tap_dot(patch, weights + filter * depth, depth);
            }
        }
    }
    tap_set_doubles(tap_output(node, 0), y);
    return NULL;
}

const tap_op tap_op_conv = {
    .name = "Conv",
    .inputs = {2, 3},
    .fields = (const tap_field[]){TAP_WINDOW_FIELDS, TAP_FIELD(tap_window_params, group), {0}},
    TAP_PARAMS(tap_window_params, .group = 1),
    .infer = infer,
    .evaluate = evaluate,
    .flops = tap_conv_flops,
};
