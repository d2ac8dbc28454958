#include "ops/image/image.h"

enum { MOST_AXES = 3 };

typedef struct affine_grid_params {
    int64_t align_corners;
} affine_grid_params;

static tap_status infer(const tap_node *node) {
    const tap_tensor *theta = tap_input(node, 0);
    tap_shape size;
    TAP_TRY(tap_read_list(tap_input(node, 1), &size));
    const int spatial = size.rank - 2;
    TAP_REQUIRE(spatial == 2 || spatial == MOST_AXES, "'%s' has %d values but needs 4 or 5",
                node->inputs[1]->name, size.rank);
    TAP_TRY(tap_require_dims(node, 0, (tap_shape){3, {size.dims[0], spatial, spatial + 1}}));
    tap_shape shape = size;
    for (int axis = 1; axis <= spatial; axis++) {
        shape.dims[axis] = size.dims[axis + 1];
    }
    shape.dims[spatial + 1] = spatial;
    tap_declare(node, 0, theta->dtype, &shape);
    return NULL;
}

// ONNX does not say which corner a lone pixel is aligned with; this is ONNX Runtime's choice.
double tap_affine_grid_centre(const tap_node *node, int64_t index, int64_t size) {
    if (((const affine_grid_params *)node->params)->align_corners) {
        return size > 1 ? 2 * (double)index / (double)(size - 1) - 1 : 1;
    }
    return (2 * (double)index + 1) / (double)size - 1;
}

static tap_status evaluate(const tap_node *node, tap_arena *scratch) {
    const double *theta = tap_tensor_doubles(tap_input(node, 0), scratch);
    TAP_CHECK_ALLOC(theta);
    tap_shape points = tap_output(node, 0)->shape;
    points.rank--;
    const size_t spatial = (size_t)points.rank - 1;
    tap_run target = tap_tensor_run(tap_output(node, 0), 0);
    int64_t index[TAP_MAX_RANK] = {0};
    do {
        double moved[MOST_AXES];
        for (size_t i = 0; i < spatial; i++) {
            const double *row = theta + ((size_t)index[0] * spatial + i) * (spatial + 1);
            moved[i] = row[spatial];
            // Coordinates run from the last axis to the first.
            for (size_t j = 0; j < spatial; j++) {
                moved[i] += row[j] * tap_affine_grid_centre(node, index[spatial - j],
                                                            points.dims[spatial - j]);
            }
        }
        tap_store_doubles(target, spatial, moved);
        target = tap_run_advance(target, spatial);
    } while (tap_index_next(&points, index));
    return NULL;
}

const tap_op tap_op_affine_grid = {
    .name = "AffineGrid",
    .inputs = {2, 2},
    .shape_inputs = TAP_INPUT(1),
    .fields = (const tap_field[]){TAP_FIELD(affine_grid_params, align_corners), {0}},
    TAP_PARAMS(affine_grid_params, 0),
    .infer = infer,
    .evaluate = evaluate,
};
