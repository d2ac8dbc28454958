// The normalisations that work by channel: batch, instance, group and LRN.

#include <math.h>

#include "backends/qnn/builder/along.h"
#include "backends/qnn/lower/lowering.h"
#include "ops/layers/normalization.h"

enum { SCALE = 1, BIAS, MEAN, VARIANCE };

// Shapes one value for each channel so that it broadcasts over the node's first input.
static tap_expr *per_channel(const tap_node *node, tap_expr *values) {
    const tap_tensor *x = tap_input(node, 0);
    tap_shape shape = tap_shape_pad(&(tap_shape){0}, x->shape.rank);
    if (x->shape.rank > 1) {
        shape.dims[tap_stored_axis(x, 1)] = x->shape.dims[1];
    }
    return tap_viewed(values, shape);
}

// Constant statistics are combined here, in full precision: a variance need not fit in FP16.
static tap_status constant_gain(tap_qnn_builder *b, tap_expr **gain) {
    const tap_shape *shape = &tap_input(b->node, SCALE)->shape;
    tap_value *value = NULL;
    TAP_TRY(tap_qnn_filled(b, "gain", TAP_FLOAT32, shape, 0, &value));
    for (size_t channel = 0; channel < tap_shape_count(shape); channel++) {
        double scale = 0;
        double shift = 0;
        tap_batch_norm_affine(b->node, channel, &scale, &shift);
        tap_set_real(&value->tensor, channel, scale);
    }
    *gain = tap_expr_of(b, value);
    return NULL;
}

static tap_status lower_batch_norm(tap_qnn_builder *b, const tap_lowering *self) {
    (void)self;
    const tap_node *node = b->node;
    const tap_batch_norm_params *params = node->params;
    tap_expr *variance = tap_shifted(per_channel(node, tap_operand(b, VARIANCE)), params->epsilon);
    tap_expr *gain = tap_over(per_channel(node, tap_operand(b, SCALE)), tap_root(variance));
    if (tap_inputs_are_constant(node, SCALE)) {
        TAP_TRY(constant_gain(b, &gain));
    }
    tap_expr *centred = tap_minus(tap_operand(b, 0), per_channel(node, tap_operand(b, MEAN)));
    tap_expr *scaled = tap_times(centred, per_channel(node, gain));
    return tap_emit_output(tap_plus(scaled, per_channel(node, tap_operand(b, BIAS))), 0);
}

// The channels-last `x` with four axes.
static tap_expr *as_image(tap_expr *x) {
    const tap_shape *shape = &x->shape;
    if (shape->rank == 4) {
        return x;
    }
    const int64_t places = (int64_t)tap_shape_span(shape, 1, shape->rank - 1);
    return tap_viewed(x, (tap_shape){4, {shape->dims[0], 1, places, shape->dims[shape->rank - 1]}});
}

// Repeats a value that is given for each group, so that each channel has one.
static tap_expr *for_each_channel(tap_expr *values, int64_t channels) {
    const int64_t count = (int64_t)tap_shape_count(&values->shape);
    if (count < channels) {
        tap_expr *ones = tap_repeated(values, (tap_shape){2, {count, channels / count}}, 1);
        values = tap_times(tap_viewed(values, (tap_shape){2, {count, 1}}), ones);
    }
    return tap_viewed(values, (tap_shape){1, {channels}});
}

static tap_status lower_group_norm(tap_qnn_builder *b, const tap_lowering *self) {
    const tap_group_norm_params *params = b->node->params;
    const int64_t channels = tap_input(b->node, 0)->shape.dims[1];
    tap_expr *image = as_image(tap_operand(b, 0));
    tap_expr op = {b,
                   image->dtype,
                   image->shape,
                   .type = self->type,
                   .inputs = {image},
                   .params = {TAP_QNN_SCALAR("epsilon", TAP_FLOAT32, params->epsilon)}};
    op.inputs[SCALE] = for_each_channel(tap_operand(b, SCALE), channels);
    op.inputs[BIAS] = for_each_channel(tap_operand(b, BIAS), channels);
    if (self->op == &tap_op_group_norm) {
        op.params[1] = TAP_QNN_SCALAR("group", TAP_UINT32, params->num_groups);
    }
    return tap_emit_output(tap_expr_keep(&op), 0);
}

static const char *refuses_lrn(const tap_node *node) {
    const tap_lrn_params *params = node->params;
    return params->size % 2 ? NULL : "its window is of even size";
}

static tap_expr *lrn(tap_expr *x) {
    const tap_lrn_params *params = x->builder->node->params;
    const int64_t radius = params->size / 2;
    tap_expr *image = as_image(x);
    return tap_expr_keep(&(tap_expr){
        x->builder, x->dtype, image->shape, .type = "Lrn", .inputs = {image},
        .params = {TAP_QNN_SCALAR("radius", TAP_INT32, radius),
                   TAP_QNN_SCALAR("alpha", TAP_FLOAT32, params->alpha / (double)params->size),
                   TAP_QNN_SCALAR("beta", TAP_FLOAT32, params->beta),
                   TAP_QNN_SCALAR("bias", TAP_FLOAT32, params->bias)}});
}

TAP_LOWER_AS(lrn)

#define CHANNELS_LAST TAP_CHANNELS_LAST, .takes_any_rank = true

const tap_lowering tap_channel_norm_lowerings[] = {
    {&tap_op_batch_norm, NULL, lower_batch_norm, TAP_IN_EITHER_LAYOUT, .takes_any_rank = true},
    {&tap_op_instance_norm, "InstanceNorm", lower_group_norm, CHANNELS_LAST},
    {&tap_op_group_norm, "GroupNorm", lower_group_norm, CHANNELS_LAST},
    {&tap_op_lrn, NULL, lower_lrn, refuses_lrn, CHANNELS_LAST},
    {0},
};
