// Ops that cut, join or pad.

#include <math.h>

#include "backends/qnn/builder/moves.h"
#include "backends/qnn/lower/lowering.h"
#include "ops/rules.h"
#include "ops/shaping/movement.h"

enum { FILLER = 2 };

// Whether a stored axis is a spatial one, along which HTP's own Slice and Pad go wrong.
static bool is_fragile(const tap_expr *x, int axis) {
    return axis > 0 && axis < x->shape.rank - 1 && tap_is_avoided(x, TAP_GATHER_IMAGE_BORDERS);
}

static tap_expr *cut(tap_expr *x, int axis, int64_t start, int64_t step, int64_t count) {
    return count != x->shape.dims[axis] && is_fragile(x, axis)
               ? tap_taken_evenly(x, axis, start, step, count)
               : tap_strided(x, axis, start, step, count);
}

static tap_status emit_slice(tap_qnn_builder *b, const tap_slice *slice, size_t output) {
    tap_expr *x = tap_operand(b, 0);
    for (int axis = 0; axis < slice->shape.rank; axis++) {
        x = cut(x, tap_stored_axis(tap_output(b->node, output), axis), slice->starts[axis],
                slice->steps[axis], slice->shape.dims[axis]);
    }
    return tap_emit_output(x, output);
}

static tap_status lower_slice(tap_qnn_builder *b, const tap_lowering *self) {
    (void)self;
    const tap_slice slice = tap_slice_of(b->node);
    return emit_slice(b, &slice, 0);
}

static tap_status lower_split(tap_qnn_builder *b, const tap_lowering *self) {
    (void)self;
    const int axis = tap_joint_axis(b->node);
    tap_slice slice = tap_whole_slice(&tap_input(b->node, 0)->shape);
    for (size_t i = 0; i < b->node->output_count; i++) {
        slice.shape = tap_output(b->node, i)->shape;
        TAP_TRY(emit_slice(b, &slice, i));
        slice.starts[axis] += slice.shape.dims[axis];
    }
    return NULL;
}

// Whether a value is a constant of one repeated number, which HTP takes for padding.
static bool is_filler(const tap_value *value) {
    return tap_is_constant(value) && tap_tensor_is_uniform(&value->tensor);
}

// Writes the constant inputs at one end of a Concat again with Where, innermost first, since each
// mask reaches to the end of the axis.
static tap_expr *refill_end(tap_expr *x, int stored_axis, bool is_start) {
    const tap_node *node = x->builder->node;
    const int axis = tap_joint_axis(node);
    const size_t last = node->input_count - 1;
    const int64_t size = x->shape.dims[stored_axis];
    int64_t reach = 0;
    size_t count = 0;
    for (; count < last && is_filler(node->inputs[is_start ? count : last - count]); count++) {
        reach += tap_input(node, is_start ? count : last - count)->shape.dims[axis];
    }
    while (count-- > 0) {
        const tap_tensor *part = tap_input(node, is_start ? count : last - count);
        if (tap_tensor_count(part)) {
            x = tap_filled_outside(x, stored_axis, is_start ? reach : 0,
                                   is_start ? size : size - reach,
                                   tap_number(x, tap_real_at(part, 0)));
        }
        reach -= part->shape.dims[axis];
    }
    return x;
}

static tap_status lower_concat(tap_qnn_builder *b, const tap_lowering *self) {
    (void)self;
    const tap_node *node = b->node;
    const tap_tensor *y = tap_output(node, 0);
    const tap_shape stored = tap_shape_stored(&y->shape, y->storage.layout);
    const int axis = tap_joint_axis(node);
    const tap_axis_form form = tap_axis_form_of(&stored, tap_stored_axis(y, axis));
    tap_expr **parts = TAP_NEW(&b->node_scratch, tap_expr *, node->input_count);
    TAP_CHECK_ALLOC(parts);
    size_t count = 0;
    for (size_t i = 0; i < node->input_count; i++) {
        tap_shape shape = form.shape;
        shape.dims[form.axis] = tap_input(node, i)->shape.dims[axis];
        if (shape.dims[form.axis]) {
            parts[count++] = tap_viewed(tap_operand(b, i), shape);
        }
    }
    tap_expr *joined = tap_concatenated((tap_exprs){parts, count}, form.axis);
    if (tap_qnn_avoids(b, TAP_REFILL_PADDING)) {
        joined = refill_end(refill_end(joined, form.axis, true), form.axis, false);
    }
    return tap_emit_output(joined, 0);
}

static const char *refuses_pad(const tap_node *node) {
    const tap_padding padding = tap_padding_of(node);
    return tap_shape_count(&padding.kept) ? NULL : "it keeps nothing of its input";
}

static tap_expr *pad_with_filler(tap_expr *x, int axis, int64_t before, int64_t size) {
    const tap_value *given = tap_input_value(x->builder->node, FILLER);
    const bool is_known = !given || tap_is_constant(given);
    const double number = given && is_known ? tap_real_at(&given->tensor, 0) : 0;
    const bool is_parameter =
        is_known && tap_dtype_is_float(x->dtype) && fabs(number) <= tap_dtype_highest(TAP_FLOAT16);
    tap_expr *filler = given ? tap_operand(x->builder, FILLER) : tap_number(x, 0);
    const int64_t end = before + x->shape.dims[axis];
    if (!is_parameter || is_fragile(x, axis) || tap_is_avoided(x, TAP_GATHER_QUANTIZED_PAD)) {
        return tap_filled_outside(tap_extended(x, axis, TAP_PAD_WITH_EDGE, before, size), axis,
                                  before, end, filler);
    }
    x = tap_padded(x, axis, before, size - end, number);
    return tap_is_avoided(x, TAP_REFILL_PADDING) ? tap_filled_outside(x, axis, before, end, filler)
                                                 : x;
}

static tap_expr *pad(tap_expr *x) {
    const tap_node *node = x->builder->node;
    const tap_padding p = tap_padding_of(node);
    for (int axis = 0; axis < p.shape.rank; axis++) {
        const int stored = tap_stored_axis(tap_output(node, 0), axis);
        const int64_t size = p.shape.dims[axis];
        x = cut(x, stored, p.cropped[axis], 1, p.kept.dims[axis]);
        if (size != p.kept.dims[axis]) {
            x = p.mode == TAP_PAD_WITH_CONSTANT
                    ? pad_with_filler(x, stored, p.added[axis], size)
                    : tap_extended(x, stored, p.mode, p.added[axis], size);
        }
    }
    return x;
}

TAP_LOWER_AS(pad)

const tap_lowering tap_slicing_lowerings[] = {
    {&tap_op_slice, NULL, lower_slice, TAP_MOVES_ANYTHING, TAP_IN_EITHER_LAYOUT},
    {&tap_op_split, NULL, lower_split, TAP_MOVES_ANYTHING, TAP_IN_EITHER_LAYOUT,
     .gives_several = true},
    {&tap_op_concat, NULL, lower_concat, TAP_MOVES_ANYTHING, .layout = {TAP_EVERY_INPUT},
     .drops_empty_inputs = true},
    {&tap_op_pad, NULL, lower_pad, refuses_pad, TAP_MOVES_ANYTHING, TAP_IN_EITHER_LAYOUT},
    {&tap_op_center_crop_pad, NULL, lower_pad, TAP_MOVES_ANYTHING, TAP_IN_EITHER_LAYOUT},
    {0},
};
