// Ops that cut, join or pad.

#include <math.h>

#include "backends/qnn/compose/moves.h"
#include "backends/qnn/lowering.h"
#include "backends/qnn/recipes.h"
#include "ops/rules.h"
#include "ops/shaping/movement.h"

enum { FILLER = 2 };

// Whether a stored axis is a spatial one whose ends HTP's own ops must not be left to move.
static bool is_fragile(const tap_chain *chain, int axis) {
    const tap_qnn_builder *b = chain->builder;
    return axis > 0 && axis < chain->shape.rank - 1 && tap_qnn_avoids(b, TAP_GATHER_IMAGE_BORDERS);
}

static tap_status cut(tap_chain *chain, int axis, int64_t start, int64_t step, int64_t count) {
    return count != chain->shape.dims[axis] && is_fragile(chain, axis)
               ? tap_chain_take_every(chain, axis, start, step, count)
               : tap_chain_slice(chain, axis, start, step, count);
}

static tap_status add_slice(tap_qnn_builder *b, const tap_slice *slice, tap_value *y) {
    tap_chain chain = tap_chain_from(b, b->node->inputs[0]);
    for (int axis = 0; axis < slice->shape.rank; axis++) {
        TAP_TRY(cut(&chain, tap_stored_axis(&y->tensor, axis), slice->starts[axis],
                    slice->steps[axis], slice->shape.dims[axis]));
    }
    return tap_chain_end(&chain, y);
}

static tap_status lower_slice(tap_qnn_builder *b, const tap_lowering *self) {
    (void)self;
    const tap_slice slice = tap_slice_of(b->node);
    return add_slice(b, &slice, b->node->outputs[0]);
}

static tap_status lower_split(tap_qnn_builder *b, const tap_lowering *self) {
    (void)self;
    const int axis = tap_joint_axis(b->node);
    tap_slice slice = tap_whole_slice(&tap_input(b->node, 0)->shape);
    for (size_t i = 0; i < b->node->output_count; i++) {
        slice.shape = tap_output(b->node, i)->shape;
        TAP_TRY(add_slice(b, &slice, b->node->outputs[i]));
        slice.starts[axis] += slice.shape.dims[axis];
    }
    return NULL;
}

// Whether a value is a constant of one repeated number, which HTP takes for padding.
static bool is_filler(const tap_value *value) {
    return tap_is_constant(value) && tap_tensor_is_uniform(&value->tensor);
}

// Writes the fillers at one end of a Concat again, innermost first, since each reaches to the end.
static tap_status refill_end(tap_chain *chain, int stored_axis, bool is_start) {
    const tap_node *node = chain->builder->node;
    const int axis = tap_joint_axis(node);
    const size_t last = node->input_count - 1;
    const int64_t size = chain->shape.dims[stored_axis];
    int64_t reach = 0;
    size_t count = 0;
    for (; count < last && is_filler(node->inputs[is_start ? count : last - count]); count++) {
        reach += tap_input(node, is_start ? count : last - count)->shape.dims[axis];
    }
    while (count-- > 0) {
        const tap_tensor *part = tap_input(node, is_start ? count : last - count);
        tap_value *filler = NULL;
        if (tap_tensor_count(part)) {
            TAP_TRY(tap_qnn_filled(chain->builder, "filler", chain->dtype, &(tap_shape){0},
                                   tap_real_at(part, 0), &filler));
            TAP_TRY(tap_chain_fill_outside(chain, stored_axis, is_start ? reach : 0,
                                           is_start ? size : size - reach, filler));
        }
        reach -= part->shape.dims[axis];
    }
    return NULL;
}

static tap_status lower_concat(tap_qnn_builder *b, const tap_lowering *self) {
    (void)self;
    const tap_node *node = b->node;
    const tap_tensor *y = tap_output(node, 0);
    const tap_shape stored = tap_shape_stored(&y->shape, y->storage.layout);
    const int axis = tap_joint_axis(node);
    const tap_axis_form form = tap_axis_form_of(&stored, tap_stored_axis(y, axis));
    tap_value **parts = TAP_NEW(&b->scratch, tap_value *, node->input_count);
    TAP_CHECK_ALLOC(parts);
    size_t count = 0;
    for (size_t i = 0; i < node->input_count; i++) {
        tap_shape shape = form.shape;
        shape.dims[form.axis] = tap_input(node, i)->shape.dims[axis];
        if (shape.dims[form.axis]) {
            parts[count] = node->inputs[i];
            TAP_TRY(tap_chain_operand(b, shape, &parts[count++]));
        }
    }
    const tap_qnn_op op = tap_qnn_concat(form.axis);
    tap_chain chain = tap_chain_join(b, &op, (tap_values){parts, count}, form.shape);
    if (tap_qnn_avoids(b, TAP_REFILL_PADDING)) {
        TAP_TRY(refill_end(&chain, form.axis, true));
        TAP_TRY(refill_end(&chain, form.axis, false));
    }
    return tap_chain_end(&chain, node->outputs[0]);
}

static const char *refuses_pad(const tap_node *node) {
    const tap_padding padding = tap_padding_of(node);
    return tap_shape_count(&padding.kept) ? NULL : "it keeps nothing of its input";
}

// Whether HTP's Pad can take the filler.
static bool is_parameter(const tap_value *filler) {
    return tap_is_constant(filler) && tap_dtype_is_float(filler->tensor.dtype) &&
           fabs(tap_real_at(&filler->tensor, 0)) <= tap_dtype_highest(TAP_FLOAT16);
}

static tap_status pad_with_filler(tap_chain *chain, int axis, int64_t before, int64_t size) {
    tap_qnn_builder *b = chain->builder;
    tap_value *filler = tap_input_value(b->node, FILLER);
    const int64_t end = before + chain->shape.dims[axis];
    if (!filler) {
        TAP_TRY(tap_qnn_filled(b, "zero", chain->dtype, &(tap_shape){0}, 0, &filler));
    }
    if (!is_parameter(filler) || is_fragile(chain, axis) ||
        tap_qnn_avoids(b, TAP_GATHER_QUANTIZED_PAD)) {
        TAP_TRY(tap_chain_extend(chain, axis, TAP_PAD_WITH_EDGE, before, size));
        return tap_chain_fill_outside(chain, axis, before, end, filler);
    }
    TAP_TRY(tap_chain_pad(chain, axis, before, size - end, tap_real_at(&filler->tensor, 0)));
    if (!tap_qnn_avoids(b, TAP_REFILL_PADDING)) {
        return NULL;
    }
    return tap_chain_fill_outside(chain, axis, before, end, filler);
}

static tap_status lower_pad(tap_qnn_builder *b, const tap_lowering *self) {
    (void)self;
    const tap_padding p = tap_padding_of(b->node);
    tap_chain chain = tap_chain_from(b, b->node->inputs[0]);
    for (int axis = 0; axis < p.shape.rank; axis++) {
        const int stored = tap_stored_axis(tap_output(b->node, 0), axis);
        const int64_t size = p.shape.dims[axis];
        TAP_TRY(cut(&chain, stored, p.cropped[axis], 1, p.kept.dims[axis]));
        if (size == p.kept.dims[axis]) {
            continue;
        }
        TAP_TRY(p.mode == TAP_PAD_WITH_CONSTANT
                    ? pad_with_filler(&chain, stored, p.added[axis], size)
                    : tap_chain_extend(&chain, stored, p.mode, p.added[axis], size));
    }
    return tap_chain_end(&chain, b->node->outputs[0]);
}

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
