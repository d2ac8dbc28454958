// Resize and GridSample. A Resize that HTP's own ops do not match goes an axis at a time: nearest
// mode as a Gather, and the filters as a product with a matrix of weights.

#include "backends/qnn/compose/moves.h"
#include "backends/qnn/lowering.h"
#include "backends/qnn/recipes.h"
#include "ops/image/resize.h"

enum { LARGEST_MATRIX = 1 << 24 }; // in elements

static bool has_plain_mapping(const tap_resize_params *params) {
    const int mapping = params->coordinate_transformation_mode;
    return mapping == TAP_RESIZE_HALF_PIXEL || mapping == TAP_RESIZE_PYTORCH_HALF_PIXEL ||
           mapping == TAP_RESIZE_ALIGN_CORNERS || mapping == TAP_RESIZE_ASYMMETRIC;
}

// HTP's ops resize the height and width of an image, by the ratio of the sizes.
static bool matches_own_op(const tap_node *node, const tap_resize_axis *axes) {
    const tap_resize_params *params = node->params;
    const tap_tensor *x = tap_input(node, 0);
    if (x->shape.rank != 4 || !tap_dtype_is_float(x->dtype) || params->mode == TAP_FILTER_CUBIC ||
        params->antialias || !has_plain_mapping(params)) {
        return false;
    }
    bool matches = tap_resize_keeps(&axes[0]) && tap_resize_keeps(&axes[1]);
    for (const tap_resize_axis *axis = axes + 2; axis < axes + 4; axis++) {
        matches &= axis->output > 1 && axis->scale == (float)axis->output / (float)axis->input;
    }
    return matches;
}

static const char *refuses_resize(const tap_node *node) {
    const tap_resize_params *params = node->params;
    if (params->coordinate_transformation_mode == TAP_RESIZE_CROP &&
        !tap_inputs_are_constant(node, 1)) {
        return "its crop is not constant";
    }
    if (params->mode == TAP_FILTER_NEAREST) {
        return NULL;
    }
    if (!tap_dtype_is_float(tap_input(node, 0)->dtype)) {
        return "it interpolates integers";
    }
    tap_resize_axis axes[TAP_MAX_RANK];
    tap_resize_axes_of(node, axes);
    for (int a = 0; a < tap_input(node, 0)->shape.rank && !matches_own_op(node, axes); a++) {
        if (!tap_resize_keeps(&axes[a]) && axes[a].input > LARGEST_MATRIX / axes[a].output) {
            return "an axis is too long for a matrix of weights";
        }
    }
    return NULL;
}

static tap_status add_own_op(tap_qnn_builder *b) {
    const tap_resize_params *params = b->node->params;
    const int mapping = params->coordinate_transformation_mode;
    const bool aligns = mapping == TAP_RESIZE_ALIGN_CORNERS;
    const bool is_centred = !aligns && mapping != TAP_RESIZE_ASYMMETRIC;
    const bool is_nearest = params->mode == TAP_FILTER_NEAREST;
    const tap_qnn_op op = {is_nearest ? "ResizeNearestNeighbor" : "ResizeBilinear",
                           {b->node->inputs[0]},
                           b->node->outputs[0],
                           {TAP_QNN_SCALAR("align_corners", TAP_BOOL, aligns),
                            TAP_QNN_SCALAR("half_pixel_centers", TAP_BOOL, is_centred)}};
    return tap_qnn_add(b, &op);
}

static tap_status pick_nearest(tap_chain *chain, int at, const tap_resize_axis *axis) {
    int64_t *sources = TAP_NEW(&chain->builder->scratch, int64_t, (size_t)axis->output);
    TAP_CHECK_ALLOC(sources);
    for (int64_t i = 0; i < axis->output; i++) {
        sources[i] = tap_max(tap_resize_nearest(chain->builder->node->params, axis, i), 0);
    }
    return tap_chain_take(chain, at, sources, axis->output);
}

static tap_status filter(tap_chain *chain, int at, const tap_resize_axis *axis) {
    tap_qnn_builder *b = chain->builder;
    double *matrix = NULL;
    TAP_TRY(tap_resize_matrix(b->node->params, axis, &b->scratch, &matrix));
    const tap_shape shape = {2, {axis->input, axis->output}};
    tap_qnn_op op = tap_qnn_matmul(false, false);
    TAP_TRY(tap_qnn_filled(b, "weights", TAP_FLOAT32, &shape, 0, &op.inputs[1]));
    const tap_view transposed = {TAP_FLOAT64, matrix, 0, {1, axis->input}};
    tap_copy_view(&shape, transposed, tap_tensor_view(&op.inputs[1]->tensor));

    const tap_shape whole = chain->shape;
    TAP_TRY(tap_chain_begin_lanes(chain, at));
    TAP_TRY(tap_chain_add_along(chain, &op, 2, axis->output));
    return tap_chain_end_lanes(chain, whole, at);
}

// The positions that a crop leaves inside the input are consecutive.
static tap_status extrapolate(tap_chain *chain, int at, const tap_resize_axis *axis) {
    const tap_resize_params *params = chain->builder->node->params;
    int64_t begin = axis->output;
    int64_t end = 0;
    for (int64_t i = 0; i < axis->output; i++) {
        float source = 0;
        if (tap_resize_source(params, axis, i, &source)) {
            begin = tap_min(begin, i);
            end = i + 1;
        }
    }
    tap_value *outside = NULL;
    TAP_TRY(tap_qnn_filled(chain->builder, "outside", tap_input(chain->builder->node, 0)->dtype,
                           &(tap_shape){0}, params->extrapolation_value, &outside));
    return tap_chain_fill_outside(chain, at, begin, end, outside);
}

static tap_status lower_resize(tap_qnn_builder *b, const tap_lowering *self) {
    (void)self;
    const tap_node *node = b->node;
    const tap_resize_params *params = node->params;
    tap_resize_axis axes[TAP_MAX_RANK];
    TAP_TRY(tap_resize_resolve(node, axes));
    if (matches_own_op(node, axes) && !tap_qnn_avoids(b, TAP_GATHER_NEAREST)) {
        return add_own_op(b);
    }
    tap_chain chain = tap_chain_from(b, node->inputs[0]);
    for (int a = 0; a < tap_input(node, 0)->shape.rank; a++) {
        const int at = tap_stored_axis(tap_output(node, 0), a);
        if (!tap_resize_keeps(&axes[a])) {
            TAP_TRY(params->mode == TAP_FILTER_NEAREST ? pick_nearest(&chain, at, &axes[a])
                                                       : filter(&chain, at, &axes[a]));
            TAP_TRY(extrapolate(&chain, at, &axes[a]));
        }
    }
    return tap_chain_end(&chain, node->outputs[0]);
}

static const char *refuses_grid_sample(const tap_node *node) {
    const tap_grid_sample_params *params = node->params;
    if (tap_input(node, 0)->shape.rank != 4) {
        return "HTP samples only images";
    }
    if (params->mode == TAP_FILTER_NEAREST) {
        return "a grid in FP16 could pick other pixels";
    }
    return params->mode == TAP_FILTER_CUBIC ? "HTP has no cubic sampling" : NULL;
}

static tap_status lower_grid_sample(tap_qnn_builder *b, const tap_lowering *self) {
    enum { BILINEAR = 0 };
    const tap_node *node = b->node;
    const tap_grid_sample_params *params = node->params;
    const tap_qnn_op op = {self->type,
                           {node->inputs[0], node->inputs[1]},
                           node->outputs[0],
                           {TAP_QNN_SCALAR("align_corners", TAP_BOOL, params->align_corners != 0),
                            TAP_QNN_SCALAR("mode", TAP_UINT32, BILINEAR),
                            TAP_QNN_SCALAR("padding_mode", TAP_UINT32, params->padding_mode)}};
    return tap_qnn_add(b, &op);
}

const tap_lowering tap_image_lowerings[] = {
    {&tap_op_resize, NULL, lower_resize, refuses_resize, TAP_MOVES_ANYTHING, TAP_CHANNELS_LAST,
     .reads_weights = true},
    {&tap_op_grid_sample, "GridSample", lower_grid_sample, refuses_grid_sample, TAP_CHANNELS_LAST},
    {0},
};
