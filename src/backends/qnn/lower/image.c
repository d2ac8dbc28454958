// Resize and GridSample. A Resize that HTP's own ops do not match goes an axis at a time: nearest
// mode as a Gather, and the filters as a product with a matrix of weights.

#include "backends/qnn/builder/along.h"
#include "backends/qnn/lower/lowering.h"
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

// An op of the node's first operand, and of `other` if that is not NULL, that gives its output.
static tap_status emit_op(tap_qnn_builder *b, tap_expr op, tap_expr *other) {
    op.builder = b;
    op.inputs[0] = tap_operand(b, 0);
    op.inputs[1] = other;
    op.dtype = op.inputs[0]->dtype;
    op.shape = tap_qnn_held_shape(tap_output(b->node, 0));
    return tap_emit_output(tap_expr_keep(&op), 0);
}

static tap_status add_own_op(tap_qnn_builder *b) {
    const tap_resize_params *params = b->node->params;
    const int mapping = params->coordinate_transformation_mode;
    const bool aligns = mapping == TAP_RESIZE_ALIGN_CORNERS;
    const bool is_centred = !aligns && mapping != TAP_RESIZE_ASYMMETRIC;
    const bool is_nearest = params->mode == TAP_FILTER_NEAREST;
    const tap_expr op = {.type = is_nearest ? "ResizeNearestNeighbor" : "ResizeBilinear",
                         .params = {TAP_QNN_SCALAR("align_corners", TAP_BOOL, aligns),
                                    TAP_QNN_SCALAR("half_pixel_centers", TAP_BOOL, is_centred)}};
    return emit_op(b, op, NULL);
}

static tap_expr *pick_nearest(tap_expr *x, int at, const tap_resize_axis *axis) {
    int64_t *sources = TAP_NEW(&x->builder->node_scratch, int64_t, (size_t)axis->output);
    for (int64_t i = 0; sources && i < axis->output; i++) {
        sources[i] = tap_max(tap_resize_nearest(x->builder->node->params, axis, i), 0);
    }
    return tap_taken(x, at, sources, axis->output);
}

static tap_status filter(tap_expr **x, int at, const tap_resize_axis *axis) {
    tap_qnn_builder *b = (*x)->builder;
    double *matrix = NULL;
    TAP_TRY(tap_resize_matrix(b->node->params, axis, &b->node_scratch, &matrix));
    const tap_shape shape = {2, {axis->input, axis->output}};
    tap_value *weights = NULL;
    TAP_TRY(tap_qnn_filled(b, "weights", TAP_FLOAT32, &shape, 0, &weights));
    const tap_view transposed = {TAP_FLOAT64, matrix, 0, {1, axis->input}};
    tap_copy_view(&shape, transposed, tap_tensor_view(&weights->tensor));
    tap_expr *lanes =
        tap_matrix_product(tap_with_axis_last(*x, at), tap_expr_of(b, weights), false);
    *x = tap_with_axis_back(lanes, (*x)->shape, at);
    return NULL;
}

// The positions that a crop leaves inside the input are consecutive.
static tap_expr *extrapolate(tap_expr *x, int at, const tap_resize_axis *axis) {
    const tap_resize_params *params = x->builder->node->params;
    int64_t begin = axis->output;
    int64_t end = 0;
    for (int64_t i = 0; i < axis->output; i++) {
        float source = 0;
        if (tap_resize_source(params, axis, i, &source)) {
            begin = tap_min(begin, i);
            end = i + 1;
        }
    }
    return tap_filled_outside(x, at, begin, end, tap_number(x, params->extrapolation_value));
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
    tap_expr *x = tap_operand(b, 0);
    for (int a = 0; a < tap_input(node, 0)->shape.rank; a++) {
        const int at = tap_stored_axis(tap_output(node, 0), a);
        if (tap_resize_keeps(&axes[a])) {
            continue;
        }
        if (params->mode == TAP_FILTER_NEAREST) {
            x = pick_nearest(x, at, &axes[a]);
        } else {
            TAP_TRY(filter(&x, at, &axes[a]));
        }
        x = extrapolate(x, at, &axes[a]);
    }
    return tap_emit_output(x, 0);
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
    const tap_expr op = {
        .type = self->type,
        .params = {TAP_QNN_SCALAR("align_corners", TAP_BOOL, params->align_corners != 0),
                   TAP_QNN_SCALAR("mode", TAP_UINT32, BILINEAR),
                   TAP_QNN_SCALAR("padding_mode", TAP_UINT32, params->padding_mode)}};
    return emit_op(b, op, tap_operand(b, 1));
}

const tap_lowering tap_image_lowerings[] = {
    {&tap_op_resize, NULL, lower_resize, refuses_resize, TAP_MOVES_ANYTHING, TAP_CHANNELS_LAST,
     .reads_weights = true, .drops_empty_inputs = true},
    {&tap_op_grid_sample, "GridSample", lower_grid_sample, refuses_grid_sample, TAP_CHANNELS_LAST},
    {0},
};
