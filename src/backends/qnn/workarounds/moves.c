// Faults of the ops that move or pick elements.

#include <math.h>

#include "backends/qnn/runtime/tensor.h"
#include "backends/qnn/workarounds/entry.h"
#include "ops/image/resize.h"
#include "ops/reduction/reduce.h"
#include "ops/shaping/movement.h"
#include "plan/facts/steps.h"

static bool is_pad(const tap_node *node) {
    return node->op == &tap_op_pad || node->op == &tap_op_center_crop_pad;
}

static bool is_cut(const tap_node *node) {
    if (is_pad(node)) {
        const tap_padding padding = tap_padding_of(node);
        return !tap_shape_equal(&padding.kept, &tap_input(node, 0)->shape);
    }
    return node->op == &tap_op_slice || node->op == &tap_op_split;
}

// HTP takes a Concat with a constant of one number for a Pad.
static bool pads_with_constant(const tap_node *node) {
    return is_pad(node) ||
           (node->op == &tap_op_concat && (tap_is_constant(node->inputs[0]) ||
                                           tap_is_constant(node->inputs[node->input_count - 1])));
}

static bool repeats(const tap_node *node) {
    return node->op == &tap_op_expand || node->op == &tap_op_tile;
}

// A value is channels-last only if it comes from a convolution, a pool or the like.
static bool moves_image_borders(const tap_node *node) {
    return (is_cut(node) || is_pad(node) || node->op == &tap_op_concat) &&
           tap_output(node, 0)->storage.layout == TAP_LAYOUT_CHANNELS_LAST;
}

// Whether an operand differs from row to row of the result, yet has fewer rows.
static bool is_repeated_over_batch(const tap_value *operand, const tap_shape *result) {
    const tap_shape *own = operand ? &operand->tensor.shape : &(tap_shape){0};
    const size_t rows = own->rank > 1 ? tap_shape_span(own, 0, own->rank - 1) : 1;
    return rows > 1 && result->rank > 1 && rows < tap_shape_span(result, 0, result->rank - 1);
}

// Searches `node`, and at most `*budget` of the element-wise ops and views that lead to it.
static bool follows_broadcast(const tap_node *node, int *budget) {
    const tap_shape *result = &tap_output(node, 0)->shape;
    bool follows = node->op == &tap_op_batch_norm && result->rank > 2 && result->dims[0] > 1;
    for (size_t i = 0; !follows && i < node->input_count; i++) {
        const tap_node *source = node->inputs[i] ? node->inputs[i]->producer : NULL;
        const bool is_searched = source && (source->op->flags & (TAP_OP_CHEAP | TAP_OP_VIEW) ||
                                            source->op == &tap_op_batch_norm);
        follows =
            (!(node->op->flags & TAP_OP_VIEW) && is_repeated_over_batch(node->inputs[i], result)) ||
            (is_searched && --*budget >= 0 && follows_broadcast(source, budget));
    }
    return follows;
}

static bool normalises_broadcast(const tap_node *node) {
    int budget = 32;
    if (node->op == &tap_op_embed_layer_norm) {
        return tap_input(node, 0)->shape.dims[0] > 1;
    }
    return (node->op == &tap_op_layer_norm || node->op == &tap_op_skip_layer_norm) &&
           follows_broadcast(node, &budget);
}

// Several lowerings multiply, and they know the shapes.
static bool has_two_operands(const tap_node *node) {
    return node->input_count > 1;
}

static bool makes_columns_fourth_axis(const tap_node *node) {
    const tap_shape shape = tap_qnn_held_shape(tap_output(node, 0));
    const tap_node *product = shape.rank == 5 ? tap_product_before(node) : NULL;
    if (!product) {
        return false;
    }
    const tap_shape result = tap_qnn_held_shape(tap_output(product, 0));
    return shape.dims[3] == result.dims[result.rank - 1];
}

static bool has_variable_indices(const tap_node *node) {
    return tap_indexes_with(node, 1) && !tap_is_constant(node->inputs[1]);
}

// The other lowerings that take positions or lengths check them whether they are constant or not.
static bool may_index_out_of_range(const tap_node *node) {
    return has_variable_indices(node) || !tap_indexes_with(node, 1);
}

// Several lowerings gather, and they know how many elements each index takes.
static bool moves_integers(const tap_node *node) {
    return !tap_reads_floats(node) || tap_input(node, 0)->storage.scale != 0 ||
           tap_output(node, 0)->storage.scale != 0;
}

static bool repeats_each_position(const tap_resize_params *params, const tap_resize_axis *axis) {
    bool repeats = axis->output % axis->input == 0;
    for (int64_t i = 0; repeats && i < axis->output; i++) {
        repeats = tap_resize_nearest(params, axis, i) == i / (axis->output / axis->input);
    }
    return repeats;
}

static bool is_uneven_nearest(const tap_node *node) {
    const tap_resize_params *params = node->params;
    if (node->op != &tap_op_resize || params->mode != TAP_FILTER_NEAREST) {
        return false;
    }
    tap_resize_axis axes[TAP_MAX_RANK];
    tap_resize_axes_of(node, axes);
    for (int axis = 0; axis < tap_input(node, 0)->shape.rank; axis++) {
        if (!repeats_each_position(params, &axes[axis])) {
            return true;
        }
    }
    return false;
}

static int64_t top_k_length(const tap_node *node) {
    const tap_shape *shape = &tap_input(node, 0)->shape;
    const tap_top_k_params *params = node->params;
    return shape->dims[tap_axis_from_start(params->axis, shape->rank)];
}

static bool is_long_top_k(const tap_node *node) {
    return node->op == &tap_op_top_k && top_k_length(node) > TAP_LONGEST_INDEXED_AXIS;
}

static bool gives_top_indices(const tap_node *node) {
    return node->op == &tap_op_top_k && node->output_count > 1 && node->outputs[1]->uses;
}

// Ordering ties compares each of the k values with every element. Splitting a long axis needs room
// for the best of each part.
static bool has_too_many_ties(const tap_node *node) {
    enum { MOST_COMPARISONS = 1 << 23 };
    if (node->op != &tap_op_top_k) {
        return false;
    }
    const double k = (double)tap_int_at(tap_input(node, 1), 0);
    const double parts = ceil((double)top_k_length(node) / TAP_LONGEST_INDEXED_AXIS);
    return (gives_top_indices(node) &&
            k * (double)tap_tensor_count(tap_input(node, 0)) > MOST_COMPARISONS) ||
           (parts > 1 && k * parts > TAP_LONGEST_INDEXED_AXIS / 2.0);
}

static bool gathers_along_long_axis(const tap_node *node) {
    return node->op == &tap_op_gather_elements &&
           tap_input(node, 0)->shape.dims[tap_gather_axis(node)] > TAP_LONGEST_INDEXED_AXIS;
}

static bool is_quantized_pad(const tap_node *node) {
    return is_pad(node) && tap_input(node, 0)->storage.scale != 0;
}

const tap_workaround_entry tap_move_workarounds[TAP_WORKAROUND_COUNT] = {
    [TAP_SEPARATE_RESHAPE] =
        {makes_columns_fourth_axis, false,
         "HTP is wrong, or crashes, if a product's result is reshaped to five axes of which the "
         "fourth is as long as its rows"},
    [TAP_REFILL_PADDING] = {pads_with_constant, false, "HTP often pads with stale elements"},
    [TAP_GATHER_REPEATS] = {repeats, false, "HTP loses a Tile of one element before a product"},
    [TAP_GATHER_IMAGE_BORDERS] =
        {moves_image_borders, false,
         "HTP can slide a window wrongly over an image that was cut or padded"},
    [TAP_SEPARATE_FROM_BROADCAST] =
        {normalises_broadcast, false,
         "HTP's LayerNorm is wrong, or crashes, after an operand was repeated over the batch"},
    [TAP_SEPARATE_OUTER_PRODUCT] =
        {has_two_operands, false,
         "HTP does not broadcast a Mul of two tensors that were reshaped from one shape"},
    [TAP_WRAP_INDICES] = {has_variable_indices, false, "HTP fails or is wrong on a negative index"},
    [TAP_GUARD_INDICES] = {may_index_out_of_range, false,
                           "HTP often lets an index out of range pass"},
    [TAP_GATHER_SINGLY] = {moves_integers, false,
                           "HTP gathers short rows of integers or codes wrongly"},
    [TAP_GATHER_NEAREST] = {is_uneven_nearest, false,
                            "HTP rounds to the nearest pixel in its own way"},
    [TAP_GATHER_LONG_AXIS] = {gathers_along_long_axis, false,
                              "HTP's GatherElements wraps round at 65,536"},
    [TAP_SPLIT_LONG_TOP_K] = {is_long_top_k, false, "HTP's TopK wraps round at 65,536"},
    [TAP_ORDER_TIES] = {gives_top_indices, false, "HTP's TopK orders ties in its own way"},
    [TAP_AVOID_MANY_TIES] =
        {has_too_many_ties, true,
         "HTP's TopK orders ties in its own way, and this one is too large to reorder"},
    [TAP_GATHER_QUANTIZED_PAD] = {is_quantized_pad, false,
                                  "HTP pads a quantised tensor along two axes wrongly"},
};
