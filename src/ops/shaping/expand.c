// Expand and ConstantOfShape.

#include <string.h>

#include "ops/rules.h"
#include "ops/shaping/movement.h"

void tap_fill(const tap_tensor *y, const tap_tensor *value) {
    if (!value) {
        memset(y->data, 0, tap_tensor_bytes(y));
        return;
    }
    tap_run repeated = tap_tensor_run(value, 0);
    repeated.stride = 0;
    tap_copy_run(repeated, tap_tensor_run(y, 0), tap_tensor_count(y));
}

static tap_status infer_expand(const tap_node *node) {
    tap_shape shape;
    TAP_TRY(tap_read_list(tap_input(node, 1), &shape));
    TAP_TRY(tap_shape_broadcast(&shape, &tap_input(node, 0)->shape));
    tap_declare(node, 0, tap_input(node, 0)->dtype, &shape);
    return NULL;
}

static tap_status evaluate_expand(const tap_node *node, tap_arena *scratch) {
    (void)scratch;
    const tap_tensor *y = tap_output(node, 0);
    tap_copy_view(&y->shape, tap_tensor_broadcast(tap_input(node, 0), &y->shape),
                  tap_tensor_view(y));
    return NULL;
}

const tap_op tap_op_expand = {
    .name = "Expand",
    .inputs = {2, 2},
    .flags = TAP_OP_CHEAP,
    .shape_inputs = TAP_INPUT(1),
    .infer = infer_expand,
    .evaluate = evaluate_expand,
};

typedef struct fill_params {
    const tap_tensor *value;
} fill_params;

static tap_status infer_fill(const tap_node *node) {
    const fill_params *params = node->params;
    TAP_REQUIRE(tap_tensor_count(params->value) == 1, "'value' must have one element");
    tap_shape shape;
    TAP_TRY(tap_read_list(tap_input(node, 0), &shape));
    tap_declare(node, 0, params->value->dtype, &shape);
    return NULL;
}

const tap_tensor *tap_fill_value(const tap_node *node) {
    const fill_params *params = node->params;
    return params->value;
}

static tap_status evaluate_fill(const tap_node *node, tap_arena *scratch) {
    (void)scratch;
    tap_fill(tap_output(node, 0), tap_fill_value(node));
    return NULL;
}

static const tap_tensor zero = {
    .dtype = TAP_FLOAT32,
    .storage = {.dtype = TAP_FLOAT32},
    .data = (void *)&(const float){0},
};

const tap_op tap_op_constant_of_shape = {
    .name = "ConstantOfShape",
    .inputs = {1, 1},
    .flags = TAP_OP_CHEAP,
    .shape_inputs = TAP_INPUT(0),
    .fields = (const tap_field[]){TAP_FIELD(fill_params, value), {0}},
    TAP_PARAMS(fill_params, .value = &zero),
    .infer = infer_fill,
    .evaluate = evaluate_fill,
};
