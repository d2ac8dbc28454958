// Ops that read a shape, change one, or make a tensor of one.

#include "formats/mnn/data.h"

static tap_status identity(tap_mnn_emitter *e, tap_mnn_op *op) {
    (void)e;
    TAP_REQUIRE(op->output_count <= op->inputs.count,
                "it has more outputs than inputs; convert the model again");
    for (size_t i = 0; i < op->output_count; i++) {
        op->outputs[i] = op->inputs.at[i];
    }
    op->keeps_formats = true;
    return NULL;
}

static tap_status convert_tensor(tap_mnn_emitter *e, tap_mnn_op *op) {
    enum { TARGET = 1 };
    tap_mnn_value *x = op->inputs.at[0];
    op->format = tap_mnn_read_format(op->params, TARGET, TAP_MNN_NCHW);
    if ((x->format == TAP_MNN_NHWC) == (op->format == TAP_MNN_NHWC)) {
        return tap_mnn_give(op, x);
    }
    return tap_mnn_give(op, op->format == TAP_MNN_NHWC ? tap_mnn_channels_last(e, x)
                                                       : tap_mnn_channels_first(e, x));
}

static tap_mnn_value *sizes_with_channels_last(tap_mnn_emitter *e, tap_mnn_value *sizes) {
    return JOINED(e, 0, tap_mnn_slice(e, sizes, 0, 0, 1), tap_mnn_slice(e, sizes, 0, 2, INT32_MAX),
                  tap_mnn_slice(e, sizes, 0, 1, 2));
}

static tap_status shape(tap_mnn_emitter *e, tap_mnn_op *op) {
    enum { HAS_START, START, HAS_END, END };
    const tap_table p = op->params;
    tap_mnn_value *x = op->inputs.at[0];
    const int64_t start = tap_table_byte(p, HAS_START, 0) ? tap_table_int(p, START, 0) : 0;
    const int64_t end = tap_table_byte(p, HAS_END, 0) ? tap_table_int(p, END, 0) : TAP_MAX_RANK;
    op->format = tap_mnn_read_format(op->table, TAP_MNN_OP_FORMAT, TAP_MNN_NHWC);
    tap_mnn_value *sizes =
        x->format == TAP_MNN_NC4HW4 && op->format == TAP_MNN_NHWC
            ? tap_mnn_slice(e, sizes_with_channels_last(e, APPLY(e, shape, x)), 0, start, end)
            : tap_mnn_sizes(e, x, start, end);
    return tap_mnn_give(op, tap_mnn_cast(e, sizes, TAP_INT32));
}

static tap_status size(tap_mnn_emitter *e, tap_mnn_op *op) {
    return tap_mnn_give(op, tap_mnn_cast(e, APPLY(e, size, op->inputs.at[0]), TAP_INT32));
}

static tap_status rank(tap_mnn_emitter *e, tap_mnn_op *op) {
    tap_mnn_value *sizes = APPLY(e, shape, op->inputs.at[0]);
    return tap_mnn_give(op, tap_mnn_cast(e, APPLY(e, size, sizes), TAP_INT32));
}

static tap_status reshape(tap_mnn_emitter *e, tap_mnn_op *op) {
    enum { DIMS, ORDER };
    tap_mnn_value *x = op->inputs.at[0];
    tap_mnn_value *given = tap_mnn_input(op, 1);
    tap_mnn_value *sizes =
        given ? tap_mnn_list(e, given) : tap_mnn_ints(e, tap_mnn_int_field(e, op->params, DIMS));
    const bool has_channels_last =
        x->format == TAP_MNN_NC4HW4 &&
        tap_mnn_read_format(op->params, ORDER, TAP_MNN_NCHW) == TAP_MNN_NHWC;
    if (has_channels_last) {
        x = tap_mnn_channels_last(e, x);
        sizes = given ? sizes : sizes_with_channels_last(e, sizes);
    }
    tap_mnn_value *y = given && given->format == TAP_MNN_NHWC ? tap_mnn_reshape(e, x, sizes)
                                                              : APPLY(e, reshape, x, sizes);
    return tap_mnn_give(op, has_channels_last ? tap_mnn_channels_first(e, y) : y);
}

static tap_status flatten(tap_mnn_emitter *e, tap_mnn_op *op) {
    const int64_t axis = tap_table_int(op->params, 0, 0);
    const int64_t last = tap_table_int(op->params, 1, 0);
    tap_mnn_value *x = op->inputs.at[0];
    if (!last) {
        return tap_mnn_give(op, APPLY_WITH(e, flatten, WITH(AN_INT("axis", axis)), x));
    }
    tap_mnn_value *after = tap_mnn_sizes(e, x, tap_mnn_after(last), TAP_MAX_RANK);
    tap_mnn_value *sizes = JOINED(e, 0, tap_mnn_sizes(e, x, 0, axis), NUMBERS(e, -1), after);
    return tap_mnn_give(op, APPLY(e, reshape, x, sizes));
}

// Squeeze and Unsqueeze.
static tap_status change_rank(tap_mnn_emitter *e, tap_mnn_op *op) {
    const tap_ints listed = tap_mnn_int_field(e, op->params, 0);
    tap_mnn_value *axes =
        listed.count ? tap_mnn_ints(e, listed) : tap_mnn_list(e, tap_mnn_input(op, 1));
    TAP_REQUIRE(axes || op->type->detail == &tap_op_squeeze,
                "it has no axes; convert the model again");
    return tap_mnn_give(op, tap_mnn_apply(e, op->type->detail, (tap_mnn_attributes){0},
                                          VALUES(op->inputs.at[0], axes)));
}

static tap_status expand_dims(tap_mnn_emitter *e, tap_mnn_op *op) {
    enum { AXIS = 2 };
    tap_mnn_value *axis = op->inputs.count > 1 ? tap_mnn_list(e, op->inputs.at[1])
                                               : NUMBERS(e, tap_table_int(op->params, AXIS, 0));
    return tap_mnn_give(op, APPLY(e, unsqueeze, op->inputs.at[0], axis));
}

// Permute and Transpose.
static tap_status permute(tap_mnn_emitter *e, tap_mnn_op *op) {
    tap_ints order = tap_mnn_int_field(e, op->params, 0);
    if (op->type->least_inputs > 1) {
        const tap_tensor *given = tap_mnn_known(op->inputs.at[1]);
        if (!given) {
            return TAP_MNN_LACKS("%s", "an order of axes that is not constant");
        }
        order = (tap_ints){tap_tensor_ints(given, &e->arena), tap_tensor_count(given)};
        TAP_CHECK_ALLOC(order.at);
    }
    const tap_attribute perm = SOME_INTS("perm", order);
    return tap_mnn_give(op, tap_mnn_apply(e, &tap_op_transpose,
                                          (tap_mnn_attributes){&perm, order.count > 0},
                                          VALUES(op->inputs.at[0])));
}

static tap_status fill(tap_mnn_emitter *e, tap_mnn_op *op) {
    op->format = op->inputs.at[1]->format;
    return tap_mnn_give(op, APPLY(e, expand, tap_mnn_scalar(e, op->inputs.at[1]),
                                  tap_mnn_list(e, op->inputs.at[0])));
}

static tap_status zeros_like(tap_mnn_emitter *e, tap_mnn_op *op) {
    tap_mnn_value *x = op->inputs.at[0];
    return tap_mnn_give(op, APPLY(e, expand, tap_mnn_like(e, x, 0), APPLY(e, shape, x)));
}

// BroadcastTo and Tile.
static tap_status repeat(tap_mnn_emitter *e, tap_mnn_op *op) {
    return tap_mnn_give(op,
                        tap_mnn_apply(e, op->type->detail, (tap_mnn_attributes){0},
                                      VALUES(op->inputs.at[0], tap_mnn_list(e, op->inputs.at[1]))));
}

static tap_status range(tap_mnn_emitter *e, tap_mnn_op *op) {
    tap_mnn_value *bounds[3];
    for (size_t i = 0; i < TAP_COUNT_OF(bounds); i++) {
        bounds[i] =
            tap_mnn_scalar(e, tap_mnn_cast(e, op->inputs.at[i], tap_mnn_dtype(op->inputs.at[0])));
    }
    return tap_mnn_give(op, APPLY(e, range, bounds[0], bounds[1], bounds[2]));
}

static tap_status draw(tap_mnn_emitter *e, tap_mnn_op *op) {
    enum { LOW = 3, HIGH };
    const bool is_normal = op->type->detail == &tap_op_random_normal_like;
    tap_mnn_value *like =
        APPLY(e, expand, tap_mnn_number(e, TAP_FLOAT32, 0), tap_mnn_list(e, op->inputs.at[0]));
    const tap_mnn_attributes bounds =
        WITH(A_FLOAT(is_normal ? "mean" : "low", tap_table_float(op->params, LOW, 0)),
             A_FLOAT(is_normal ? "scale" : "high", tap_table_float(op->params, HIGH, 1)));
    return tap_mnn_give(op, tap_mnn_apply(e, op->type->detail, bounds, VALUES(like)));
}

const tap_mnn_op_type tap_mnn_shaping_ops[] = {
    {262, "Identity", identity, 0, 1, TAP_ANY_NUMBER},
    {129, "ConvertTensor", convert_tensor, 66, 1},
    {80, "Shape", shape, 101, 1},
    {82, "Size", size, 0, 1},
    {66, "Rank", rank, 0, 1},
    {73, "Reshape", reshape, 55, 1},
    {28, "Flatten", flatten, 17, 1},
    {90, "Squeeze", change_rank, 64, 1, .detail = &tap_op_squeeze},
    {107, "Unsqueeze", change_rank, 64, 1, .detail = &tap_op_unsqueeze},
    {26, "ExpandDims", expand_dims, 15, 1},
    {46, "Permute", permute, 29, 1},
    {100, "Transpose", permute, 0, 2},
    {27, "Fill", fill, 0, 2},
    {258, "ZerosLike", zeros_like, 0, 1},
    {120, "BroadcastTo", repeat, 0, 2, .detail = &tap_op_expand},
    {98, "Tile", repeat, 0, 2, .detail = &tap_op_tile},
    {65, "Range", range, 0, 3},
    {132, "RandomUniform", draw, 87, 1, .detail = &tap_op_random_uniform_like},
    {144, "RandomNormal", draw, 87, 1, .detail = &tap_op_random_normal_like},
    {0},
};
