// Products, normalisations, reductions and the recurrent layer.

#include "formats/mnn/data.h"

static tap_status softmax(tap_mnn_emitter *e, tap_mnn_op *op) {
    const int64_t axis = tap_table_int(op->params, 0, 0);
    return tap_mnn_give(op, APPLY_WITH(e, softmax, WITH(AN_INT("axis", axis)), op->inputs.at[0]));
}

// Spelled out, since the opset has no such op. A pass fuses it again.
static tap_mnn_value *rms_norm(tap_mnn_emitter *e, tap_mnn_value *x, int64_t axis, float epsilon) {
    int64_t axes[TAP_MAX_RANK];
    for (int64_t i = 0; i < -axis; i++) {
        axes[i] = axis + i;
    }
    tap_mnn_value *power = APPLY(e, reduce_mean, APPLY(e, mul, x, x),
                                 tap_mnn_ints(e, (tap_ints){axes, (size_t)-axis}));
    return APPLY(e, div, x, APPLY(e, sqrt, APPLY(e, add, power, tap_mnn_like(e, x, epsilon))));
}

static tap_status layer_norm(tap_mnn_emitter *e, tap_mnn_op *op) {
    enum { AXES, EPSILON, GAMMA, BETA, GROUPS, EXTERNAL, IS_RMS };
    tap_tensor gamma;
    tap_tensor beta;
    TAP_TRY(tap_mnn_read_vector(e, op, (tap_mnn_place){op->params, GAMMA, EXTERNAL, 0}, TAP_FLOAT32,
                                &gamma));
    TAP_TRY(tap_mnn_read_vector(e, op, (tap_mnn_place){op->params, BETA, EXTERNAL, 1}, TAP_FLOAT32,
                                &beta));
    const int64_t groups = tap_table_int(op->params, GROUPS, 1);
    const int64_t axis = groups > 1 ? -1 : -(int64_t)tap_table_vector(op->params, AXES, 4).count;
    TAP_REQUIRE(axis && -axis <= TAP_MAX_RANK, "its axes make no sense; convert the model again");
    tap_mnn_value *whole = op->inputs.at[0];
    tap_mnn_value *x = groups > 1 ? APPLY(e, reshape, whole, NUMBERS(e, 0, groups, -1)) : whole;
    tap_mnn_value *sizes = tap_mnn_sizes(e, x, axis, TAP_MAX_RANK);
    tap_mnn_value *weights[] = {tap_tensor_count(&gamma) ? tap_mnn_constant(e, &gamma) : NULL,
                                tap_tensor_count(&beta) ? tap_mnn_constant(e, &beta) : NULL};
    for (size_t i = 0; axis < -1 && i < TAP_COUNT_OF(weights); i++) {
        weights[i] = weights[i] ? tap_mnn_reshape(e, weights[i], sizes) : NULL;
    }
    const float epsilon = tap_table_float(op->params, EPSILON, 0);
    tap_mnn_value *y = NULL;
    if (tap_table_byte(op->params, IS_RMS, 0)) {
        y = rms_norm(e, x, axis, epsilon);
        y = weights[0] ? APPLY(e, mul, y, weights[0]) : y;
        y = weights[1] ? APPLY(e, add, y, weights[1]) : y;
    } else {
        weights[0] = weights[0] ? weights[0] : APPLY(e, expand, tap_mnn_like(e, x, 1), sizes);
        y = APPLY_WITH(e, layer_norm, WITH(AN_INT("axis", axis), A_FLOAT("epsilon", epsilon)), x,
                       weights[0], weights[1]);
    }
    return tap_mnn_give(op, groups > 1 ? tap_mnn_reshape(e, y, APPLY(e, shape, whole)) : y);
}

static tap_mnn_value *transposed(tap_mnn_emitter *e, tap_mnn_value *x) {
    const int rank = tap_mnn_rank(x);
    if (rank < 0) {
        return APPLY_WITH(e, einsum, WITH(A_STRING("equation", "...ij->...ji")), x);
    }
    int64_t order[TAP_MAX_RANK];
    for (int axis = 0; axis < rank; axis++) {
        order[axis] = axis < rank - 2 ? axis : 2 * rank - 3 - axis;
    }
    const tap_ints perm = {order, (size_t)rank};
    return rank < 2 ? x : APPLY_WITH(e, transpose, WITH(SOME_INTS("perm", perm)), x);
}

// Its detail is the slot that says whether the first operand is transposed.
static tap_status matmul(tap_mnn_emitter *e, tap_mnn_op *op) {
    const size_t slot = *(const size_t *)op->type->detail;
    tap_mnn_value *operands[2];
    for (size_t i = 0; i < TAP_COUNT_OF(operands); i++) {
        tap_mnn_value *x = op->inputs.at[i];
        operands[i] = tap_table_byte(op->params, slot + i, 0) ? transposed(e, x) : x;
    }
    tap_mnn_value *y = APPLY(e, matmul, operands[0], operands[1]);
    return tap_mnn_give(op, op->inputs.count > 2 ? APPLY(e, add, y, op->inputs.at[2]) : y);
}

static tap_status reduction(tap_mnn_emitter *e, tap_mnn_op *op) {
    enum { KIND, AXES, KEEPS_AXES = 3, ANY = 7 };
    static const tap_op *const kinds[] = {
        &tap_op_reduce_sum,  &tap_op_reduce_l1,  &tap_op_reduce_sum_square,
        &tap_op_reduce_mean, &tap_op_reduce_max, &tap_op_reduce_min,
        &tap_op_reduce_prod, &tap_op_reduce_max, &tap_op_reduce_min,
    };
    const size_t kind = (size_t)tap_table_byte(op->params, KIND, 0);
    if (kind >= TAP_COUNT_OF(kinds)) {
        return TAP_MNN_LACKS("reduction %zu", kind);
    }
    const tap_ints listed = tap_mnn_int_field(e, op->params, AXES);
    tap_mnn_value *axes =
        listed.count ? tap_mnn_ints(e, listed) : tap_mnn_list(e, tap_mnn_input(op, 1));
    tap_mnn_value *x = op->inputs.at[0];
    x = kind >= ANY ? tap_mnn_cast(e, tap_mnn_cast(e, x, TAP_BOOL), tap_mnn_dtype(x)) : x;
    const bool keeps_axes = tap_table_byte(op->params, KEEPS_AXES, 0);
    return tap_mnn_give(
        op, tap_mnn_apply(e, kinds[kind], WITH(AN_INT("keepdims", keeps_axes)), VALUES(x, axes)));
}

static tap_status cum_sum(tap_mnn_emitter *e, tap_mnn_op *op) {
    return tap_mnn_give(op,
                        APPLY_WITH(e, cum_sum,
                                   WITH(AN_INT("exclusive", tap_table_byte(op->params, 0, 0) != 0),
                                        AN_INT("reverse", tap_table_byte(op->params, 1, 0) != 0)),
                                   op->inputs.at[0], tap_mnn_scalar(e, op->inputs.at[1])));
}

// Each direction has five inputs: the weights and bias of the two gates, those of the candidate,
// and the recurrent bias. The weights have the input's rows and then the state's.
static void arrange_direction(tap_mnn_emitter *e, tap_mnn_value *const *own, int64_t units,
                              tap_mnn_value *arranged[3]) {
    tap_mnn_value *all = APPLY(e, transpose, JOINED(e, 1, own[0], own[2]));
    arranged[0] = tap_mnn_slice(e, all, 1, 0, -units);
    arranged[1] = tap_mnn_slice(e, all, 1, -units, INT32_MAX);
    arranged[2] =
        JOINED(e, 0, tap_mnn_flat(e, own[1]), tap_mnn_flat(e, own[3]), tap_mnn_flat(e, own[4]));
    for (size_t i = 0; i < 3; i++) {
        arranged[i] = APPLY(e, unsqueeze, arranged[i], NUMBERS(e, 0));
    }
}

static tap_status gru(tap_mnn_emitter *e, tap_mnn_op *op) {
    enum { UNITS, IS_BIDIRECTIONAL, IS_LINEAR_BEFORE_RESET, KEEPS_ALL, PER_DIRECTION = 5 };
    const int64_t units = tap_table_int(op->params, UNITS, 0);
    const size_t directions = tap_table_byte(op->params, IS_BIDIRECTIONAL, 0) ? 2 : 1;
    TAP_REQUIRE(op->inputs.count > directions * PER_DIRECTION,
                "it lacks some of its weights; convert the model again");
    tap_mnn_value *weights[2][3];
    for (size_t d = 0; d < directions; d++) {
        arrange_direction(e, op->inputs.at + 1 + d * PER_DIRECTION, units, weights[d]);
        for (size_t i = 0; d && i < 3; i++) {
            weights[0][i] = JOINED(e, 0, weights[0][i], weights[1][i]);
        }
    }
    const tap_mnn_node node = {
        &tap_op_gru,
        WITH(AN_INT("hidden_size", units),
             A_STRING("direction", directions == 2 ? "bidirectional" : "forward"),
             AN_INT("linear_before_reset",
                    tap_table_byte(op->params, IS_LINEAR_BEFORE_RESET, 0) != 0)),
        VALUES(op->inputs.at[0], weights[0][0], weights[0][1], weights[0][2], NULL,
               tap_mnn_input(op, 1 + directions * PER_DIRECTION)),
    };
    tap_mnn_value *results[2];
    tap_mnn_add_node(e, &node, results, 2);
    op->outputs[op->output_count - 1] = results[1];
    return tap_mnn_give(op, results[!tap_table_byte(op->params, KEEPS_ALL, 0)]);
}

const tap_mnn_op_type tap_mnn_layer_ops[] = {
    {85, "Softmax", softmax, 4, 1},
    {603, "LayerNorm", layer_norm, 88, 1},
    {39, "MatMul", matmul, 25, 2, .detail = &(const size_t){1}},
    {106, "BatchMatMul", matmul, 73, 2, .detail = &(const size_t){0}},
    {68, "Reduction", reduction, 50, 1},
    {148, "CumSum", cum_sum, 94, 2},
    {105, "RNNSequenceGRU", gru, 72, 1, 2},
    {0},
};
