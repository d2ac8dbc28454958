#include "ops/rules.h"
#include "ops/shaping/movement.h"

void tap_transpose_order(const tap_node *node, int order[TAP_MAX_RANK]) {
    const tap_transpose_params *params = node->params;
    const int rank = tap_input(node, 0)->shape.rank;
    for (int axis = 0; axis < rank; axis++) {
        order[axis] = params->perm.at ? (int)params->perm.at[axis] : rank - 1 - axis;
    }
}

tap_view tap_transpose_view(const tap_node *node) {
    int order[TAP_MAX_RANK] = {0};
    tap_transpose_order(node, order);
    const tap_view x = tap_tensor_view(tap_input(node, 0));
    tap_view view = x;
    for (int axis = 0; axis < tap_input(node, 0)->shape.rank; axis++) {
        view.strides[axis] = x.strides[order[axis]];
    }
    return view;
}

static bool is_permutation(tap_ints perm, int rank) {
    unsigned seen = 0;
    for (size_t i = 0; i < perm.count; i++) {
        seen |= perm.at[i] >= 0 && perm.at[i] < rank ? 1U << perm.at[i] : 0;
    }
    return perm.count == (size_t)rank && seen == (1U << rank) - 1;
}

static tap_status infer(const tap_node *node) {
    const tap_transpose_params *params = node->params;
    const tap_tensor *x = tap_input(node, 0);
    TAP_REQUIRE(!params->perm.at || is_permutation(params->perm, x->shape.rank),
                "'perm' must list each axis of %s once", tap_shape_text(&x->shape).chars);
    int order[TAP_MAX_RANK] = {0};
    tap_transpose_order(node, order);
    tap_shape shape = x->shape;
    for (int axis = 0; axis < shape.rank; axis++) {
        shape.dims[axis] = x->shape.dims[order[axis]];
    }
    tap_declare(node, 0, x->dtype, &shape);
    return NULL;
}

static tap_status evaluate(const tap_node *node, tap_arena *scratch) {
    (void)scratch;
    const tap_tensor *y = tap_output(node, 0);
    tap_copy_view(&y->shape, tap_transpose_view(node), tap_tensor_view(y));
    return NULL;
}

const tap_op tap_op_transpose = {
    .name = "Transpose",
    .inputs = {1, 1},
    .flags = TAP_OP_CHEAP,
    .fields = (const tap_field[]){TAP_FIELD(tap_transpose_params, perm), {0}},
    TAP_PARAMS(tap_transpose_params, {0}),
    .infer = infer,
    .evaluate = evaluate,
};
