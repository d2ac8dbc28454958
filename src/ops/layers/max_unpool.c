#include "ops/layers/window.h"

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

static tap_status infer(const tap_node *node) {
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

static tap_status evaluate(const tap_node *node, tap_arena *scratch) {
    const size_t count = tap_tensor_count(tap_output(node, 0));
    const double *x = tap_tensor_doubles(tap_input(node, 0), scratch);
    const int64_t *indices = tap_tensor_ints(tap_input(node, 1), scratch);
    double *y = TAP_NEW(scratch, double, count);
    TAP_CHECK_ALLOC(x && indices && y);
    for (size_t i = 0; i < tap_tensor_count(tap_input(node, 0)); i++) {
        TAP_TRY(tap_require_below(node, 1, indices[i], (int64_t)count));
        y[indices[i]] = x[i];
    }
    tap_set_doubles(tap_output(node, 0), y);
    return NULL;
}

static const tap_field fields[] = {
    TAP_REQUIRED_FIELD(tap_window_params, kernel_shape),
    TAP_FIELD(tap_window_params, strides),
    TAP_FIELD(tap_window_params, pads),
    {0},
};

const tap_op tap_op_max_unpool = {
    .name = "MaxUnpool",
    .inputs = {2, 3},
    .shape_inputs = TAP_INPUT(2),
    .fields = fields,
    TAP_PARAMS(tap_window_params, 0),
    .infer = infer,
    .evaluate = evaluate,
};
