#include "ops/rules.h"
#include "ops/shaping/movement.h"

typedef struct center_crop_pad_params {
    tap_ints axes;
} center_crop_pad_params;

static tap_status infer(const tap_node *node) {
    const center_crop_pad_params *params = node->params;
    const tap_tensor *x = tap_input(node, 0);
    tap_shape axes;
    TAP_TRY(tap_list_axes(params->axes, x->shape.rank, &axes));
    TAP_TRY(tap_require_count(node, 1, (size_t)axes.rank));
    tap_shape shape = x->shape;
    for (int i = 0; i < axes.rank; i++) {
        shape.dims[axes.dims[i]] = tap_int_at(tap_input(node, 1), (size_t)i);
    }
    tap_declare(node, 0, x->dtype, &shape);
    return NULL;
}

const tap_op tap_op_center_crop_pad = {
    .name = "CenterCropPad",
    .inputs = {2, 2},
    .shape_inputs = TAP_INPUT(1),
    .fields = (const tap_field[]){TAP_FIELD(center_crop_pad_params, axes), {0}},
    TAP_PARAMS(center_crop_pad_params, .axes = {0}),
    .infer = infer,
    .evaluate = tap_evaluate_padding,
};
