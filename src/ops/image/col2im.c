// Col2Im adds each column back into the window of the image that it would have been read from.

#include "ops/layers/window.h"

tap_status tap_col2im_resolve(const tap_node *node, tap_shape *image, tap_window *window) {
    TAP_TRY(tap_require_rank(node, 0, 3, 3));
    const tap_shape *columns = &tap_input(node, 0)->shape;
    tap_shape sizes;
    tap_shape block;
    TAP_TRY(tap_read_list(tap_input(node, 1), &sizes));
    TAP_TRY(tap_require_count(node, 2, (size_t)sizes.rank));
    TAP_TRY(tap_read_list(tap_input(node, 2), &block));
    TAP_TRY(tap_rank_check((size_t)sizes.rank + 2));
    *image = tap_shape_pad(&sizes, sizes.rank + 2);
    TAP_TRY(tap_shape_check(image));
    TAP_TRY(tap_window_resolve(node->params, image, (tap_ints){block.dims, (size_t)block.rank},
                               window));
    TAP_REQUIRE((size_t)columns->dims[1] % window->kernel_size == 0 &&
                    (size_t)columns->dims[2] == window->output_size,
                "'%s' has shape %s, but the image has %zu blocks of %zu elements a channel",
                node->inputs[0]->name, tap_shape_text(columns).chars, window->output_size,
                window->kernel_size);
    image->dims[0] = columns->dims[0];
    image->dims[1] = columns->dims[1] / (int64_t)window->kernel_size;
    return NULL;
}

static tap_status infer(const tap_node *node) {
    tap_shape image;
    tap_window window;
    TAP_TRY(tap_col2im_resolve(node, &image, &window));
    tap_declare(node, 0, tap_input(node, 0)->dtype, &image);
    return NULL;
}

static tap_status evaluate(const tap_node *node, tap_arena *scratch) {
    tap_shape image;
    tap_window window;
    TAP_TRY(tap_col2im_resolve(node, &image, &window));
    const double *columns = tap_tensor_doubles(tap_input(node, 0), scratch);
    double *totals = TAP_NEW(scratch, double, tap_shape_count(&image));
    int64_t *places = TAP_NEW(scratch, int64_t, window.kernel_size);
    TAP_CHECK_ALLOC(columns && totals && places);
    const size_t planes = tap_shape_span(&image, 0, 2);
    for (size_t block = 0; block < window.output_size; block++) {
        tap_window_sources(&window, block, places);
        for (size_t plane = 0; plane < planes; plane++) {
            const double *column =
                columns + plane * window.kernel_size * window.output_size + block;
            for (size_t k = 0; k < window.kernel_size; k++) {
                if (places[k] >= 0) {
                    totals[plane * window.input_size + (size_t)places[k]] +=
                        column[k * window.output_size];
                }
            }
        }
    }
    tap_set_doubles(tap_output(node, 0), totals);
    return NULL;
}

static const tap_field fields[] = {
    TAP_FIELD(tap_window_params, strides),
    TAP_FIELD(tap_window_params, dilations),
    TAP_FIELD(tap_window_params, pads),
    {0},
};

const tap_op tap_op_col2im = {
    .name = "Col2Im",
    .inputs = {3, 3},
    .shape_inputs = TAP_INPUT(1) | TAP_INPUT(2),
    .fields = fields,
    TAP_PARAMS(tap_window_params, 0),
    .infer = infer,
    .evaluate = evaluate,
};
