// Ops that read, write or find elements by index.

#include "formats/mnn/data.h"

// The converter makes an index count from the end as (index + n) % n. If `x` has that form, sets
// `n` and returns the index. It simplifies a sum with 0 away.
static tap_mnn_value *unwrap(tap_mnn_emitter *e, const tap_mnn_value *x, tap_mnn_value **n) {
    tap_mnn_value *sum = tap_mnn_operand(x, &tap_op_mod, 0);
    *n = tap_mnn_operand(x, &tap_op_mod, 1);
    if (sum && sum == *n) {
        return tap_mnn_number(e, TAP_INT32, 0);
    }
    return sum && tap_mnn_operand(sum, &tap_op_add, 1) == *n ? tap_mnn_operand(sum, &tap_op_add, 0)
                                                             : NULL;
}

static bool is_number(const tap_mnn_value *x, int64_t *number) {
    const tap_tensor *known = tap_mnn_known(x);
    *number = known && tap_tensor_count(known) == 1 ? tap_int_at(known, 0) : 0;
    return known && tap_tensor_count(known) == 1;
}

// The tensor whose sizes `x` lists, or NULL.
static const tap_mnn_value *measured_by(const tap_mnn_value *x) {
    const tap_mnn_value *wide = tap_mnn_operand(x, &tap_op_cast, 0);
    return tap_mnn_operand(wide ? wide : x, &tap_op_shape, 0);
}

// An axis that is an input, as in ONNX's attribute.
static tap_status read_axis(tap_mnn_emitter *e, const tap_mnn_op *op, size_t input, int64_t absent,
                            int64_t *axis) {
    const tap_mnn_value *given = tap_mnn_input(op, input);
    tap_mnn_value *n = NULL;
    const tap_mnn_value *unwrapped = unwrap(e, given, &n);
    const tap_mnn_value *counted =
        tap_mnn_operand(tap_mnn_operand(n, &tap_op_cast, 0), &tap_op_size, 0);
    if (given && !is_number(measured_by(counted) == op->inputs.at[0] ? unwrapped : given, axis)) {
        return TAP_MNN_LACKS("%s", "an axis that is not constant");
    }
    *axis = given ? *axis : absent;
    return NULL;
}

static bool is_size_of(const tap_mnn_value *n, const tap_mnn_value *x, int64_t axis) {
    axis += axis < 0 ? tap_mnn_rank(x) : 0;
    int64_t number = 0;
    if (is_number(n, &number)) {
        return axis < TAP_MAX_RANK && number == tap_mnn_size(x, (int)tap_max(axis, -1));
    }
    const tap_mnn_value *one = tap_mnn_operand(n, &tap_op_squeeze, 0);
    const tap_mnn_value *sizes = tap_mnn_operand(one, &tap_op_slice, 0);
    return measured_by(sizes) == x && tap_mnn_count(sizes) == tap_mnn_rank(x) &&
           is_number(tap_mnn_operand(one, &tap_op_slice, 1), &number) && number == axis;
}

static bool has_only_places(const tap_tensor *indices, int64_t size) {
    bool fits = indices;
    for (size_t i = 0; fits && i < tap_tensor_count(indices); i++) {
        fits = tap_int_at(indices, i) >= 0 && (size < 0 || tap_int_at(indices, i) < size);
    }
    return fits;
}

// Where an index is out of range, MNN gives zeros.
static tap_mnn_value *gather_or_zeros(tap_mnn_emitter *e, tap_mnn_value *x, tap_mnn_value *indices,
                                      int64_t axis) {
    tap_mnn_value *size = tap_mnn_sizes(e, x, axis, tap_mnn_after(axis));
    size = tap_mnn_cast(e, tap_mnn_scalar(e, size), TAP_INT32);
    tap_mnn_value *last = APPLY(e, sub, size, tap_mnn_like(e, size, 1));
    tap_mnn_value *nearest = APPLY(e, max, APPLY(e, min, indices, last), tap_mnn_like(e, size, 0));
    tap_mnn_value *is_inside =
        tap_mnn_reshape(e, APPLY(e, equal, indices, nearest),
                        tap_mnn_with_ones(e, APPLY(e, shape, indices), x, axis));
    return APPLY(e, where, is_inside, APPLY_WITH(e, gather, WITH(AN_INT("axis", axis)), x, nearest),
                 tap_mnn_like(e, x, 0));
}

static tap_status gather(tap_mnn_emitter *e, tap_mnn_op *op) {
    tap_mnn_value *x = op->inputs.at[0];
    tap_mnn_value *indices = tap_mnn_cast(e, op->inputs.at[1], TAP_INT32);
    int64_t axis = tap_table_int(op->params, 0, 0);
    TAP_TRY(op->params.file ? NULL : read_axis(e, op, 2, 0, &axis));
    tap_mnn_value *n = NULL;
    tap_mnn_value *unwrapped = unwrap(e, indices, &n);
    const int64_t size = tap_mnn_size(x, (int)(axis < 0 ? axis + tap_mnn_rank(x) : axis));
    if (unwrapped && is_size_of(n, x, axis)) {
        indices = unwrapped;
    } else if (!unwrapped && !has_only_places(tap_mnn_known(indices), size)) {
        return tap_mnn_give(op, gather_or_zeros(e, x, indices, axis));
    }
    return tap_mnn_give(op, APPLY_WITH(e, gather, WITH(AN_INT("axis", axis)), x, indices));
}

static tap_status gather_nd(tap_mnn_emitter *e, tap_mnn_op *op) {
    const int64_t merged = tap_table_int(op->params, 0, 0);
    tap_mnn_value *x = op->inputs.at[0];
    if (merged) {
        tap_mnn_value *rest = tap_mnn_sizes(e, x, merged + 1, TAP_MAX_RANK);
        x = APPLY(e, reshape, x, JOINED(e, 0, NUMBERS(e, -1), rest));
    }
    return tap_mnn_give(op, APPLY(e, gather_nd, x, tap_mnn_cast(e, op->inputs.at[1], TAP_INT64)));
}

static tap_status gather_elements(tap_mnn_emitter *e, tap_mnn_op *op) {
    int64_t axis = 0;
    TAP_TRY(read_axis(e, op, 2, 0, &axis));
    return tap_mnn_give(op, APPLY_WITH(e, gather_elements, WITH(AN_INT("axis", axis)),
                                       op->inputs.at[0], op->inputs.at[1]));
}

// It is one of BinaryOp's kinds. Subtracting becomes adding the negative.
static tap_status read_reduction(tap_mnn_emitter *e, const tap_mnn_op *op, tap_mnn_value **updates,
                                 const char **reduction) {
    static const char *const names[] = {"add", "add", "mul", [8] = "min", "max"};
    const int32_t kind = op->params.file ? tap_table_int(op->params, 0, 0) : -1;
    *reduction = kind < 0 ? "none" : (size_t)kind < TAP_COUNT_OF(names) ? names[kind] : NULL;
    *updates = kind == 1 ? APPLY(e, neg, *updates) : *updates;
    return *reduction ? NULL : TAP_MNN_LACKS("reduction %d", (int)kind);
}

static tap_status scatter_nd(tap_mnn_emitter *e, tap_mnn_op *op) {
    tap_mnn_value *updates = op->inputs.at[1];
    tap_mnn_value *x = tap_mnn_input(op, 3);
    op->format = updates->format;
    x = x ? x : APPLY(e, expand, tap_mnn_like(e, updates, 0), tap_mnn_list(e, op->inputs.at[2]));
    const char *reduction = NULL;
    TAP_TRY(read_reduction(e, op, &updates, &reduction));
    return tap_mnn_give(op, APPLY_WITH(e, scatter_nd, WITH(A_STRING("reduction", reduction)), x,
                                       tap_mnn_cast(e, op->inputs.at[0], TAP_INT64), updates));
}

static tap_status scatter_elements(tap_mnn_emitter *e, tap_mnn_op *op) {
    tap_mnn_value *updates = op->inputs.at[2];
    const char *reduction = NULL;
    int64_t axis = 0;
    TAP_TRY(read_reduction(e, op, &updates, &reduction));
    TAP_TRY(read_axis(e, op, 3, 0, &axis));
    return tap_mnn_give(op, APPLY_WITH(e, scatter_elements,
                                       WITH(AN_INT("axis", axis), A_STRING("reduction", reduction)),
                                       op->inputs.at[0], op->inputs.at[1], updates));
}

// MNN calls it Where.
static tap_status find_positive(tap_mnn_emitter *e, tap_mnn_op *op) {
    if (!tap_table_byte(op->table, TAP_MNN_OP_TAG, 0)) {
        return TAP_MNN_LACKS("%s", "its old form, with a padded result,");
    }
    tap_mnn_value *x = op->inputs.at[0];
    x = tap_mnn_truth(x) ? tap_mnn_truth(x) : APPLY(e, greater, x, tap_mnn_like(e, x, 0));
    return tap_mnn_give(op, tap_mnn_cast(e, APPLY(e, transpose, APPLY(e, non_zero, x)), TAP_INT32));
}

static tap_status one_hot(tap_mnn_emitter *e, tap_mnn_op *op) {
    tap_mnn_value *const *x = op->inputs.at;
    tap_mnn_value *off_and_on = JOINED(e, 0, tap_mnn_flat(e, x[3]), tap_mnn_flat(e, x[2]));
    return tap_mnn_give(
        op, APPLY_WITH(e, one_hot, WITH(AN_INT("axis", tap_table_int(op->params, 1, -1))),
                       tap_mnn_cast(e, x[0], TAP_INT64),
                       tap_mnn_cast(e, tap_mnn_scalar(e, x[1]), TAP_INT64), off_and_on));
}

static void add_top_k(tap_mnn_emitter *e, tap_mnn_value *x, tap_mnn_value *count, int64_t axis,
                      bool largest, tap_mnn_value *outputs[2]) {
    const tap_mnn_node node = {
        &tap_op_top_k, WITH(AN_INT("axis", axis), AN_INT("largest", largest)), VALUES(x, count)};
    tap_mnn_add_node(e, &node, outputs, 2);
}

static tap_status top_k(tap_mnn_emitter *e, tap_mnn_op *op) {
    enum { LARGEST = 2 };
    int64_t axis = 0;
    TAP_TRY(read_axis(e, op, 2, -1, &axis));
    tap_mnn_value *found[2];
    add_top_k(e, op->inputs.at[0], tap_mnn_list(e, op->inputs.at[1]), axis,
              tap_table_byte(op->params, LARGEST, 1), found);
    if (op->output_count > 1) {
        op->outputs[1] = tap_mnn_cast(e, found[1], TAP_INT32);
    }
    return tap_mnn_give(op, found[0]);
}

// ArgMax and ArgMin. On NC4HW4 they are Caffe's, which keep the axis and give floats.
static tap_status find_extreme(tap_mnn_emitter *e, tap_mnn_op *op) {
    enum { GIVES_VALUES, COUNT, AXIS };
    const int64_t axis = tap_table_int(op->params, AXIS, 0);
    tap_mnn_value *x = op->inputs.at[0];
    if (x->format != TAP_MNN_NC4HW4) {
        tap_mnn_value *y = tap_mnn_apply(
            e, op->type->detail, WITH(AN_INT("axis", axis), AN_INT("keepdims", 0)), VALUES(x));
        return tap_mnn_give(op, tap_mnn_cast(e, y, TAP_INT32));
    }
    if (!axis || tap_table_int(op->params, GIVES_VALUES, 0)) {
        return TAP_MNN_LACKS("%s", "Caffe's form with no axis, or with values,");
    }
    tap_mnn_value *found[2];
    add_top_k(e, x, NUMBERS(e, tap_table_int(op->params, COUNT, 0)), axis,
              op->type->detail == &tap_op_arg_max, found);
    return tap_mnn_give(op, tap_mnn_cast(e, found[1], TAP_FLOAT32));
}

static tap_status reverse_sequence(tap_mnn_emitter *e, tap_mnn_op *op) {
    return tap_mnn_give(op, APPLY_WITH(e, reverse_sequence,
                                       WITH(AN_INT("batch_axis", tap_table_int(op->params, 0, 0)),
                                            AN_INT("time_axis", tap_table_int(op->params, 1, 0))),
                                       op->inputs.at[0], tap_mnn_list(e, op->inputs.at[1])));
}

const tap_mnn_op_type tap_mnn_indexing_ops[] = {
    {31, "GatherV2", gather, 4, 2},
    {30, "Gather", gather, 4, 2},
    {115, "GatherND", gather_nd, 4, 2},
    {152, "GatherElements", gather_elements, 0, 2},
    {118, "ScatterNd", scatter_nd, 6, 3},
    {151, "ScatterElements", scatter_elements, 6, 3},
    {103, "Where", find_positive, 0, 1},
    {119, "OneHot", one_hot, 83, 4},
    {99, "TopKV2", top_k, 68, 2, 2},
    {2, "ArgMax", find_extreme, 2, 1, .detail = &tap_op_arg_max},
    {130, "ArgMin", find_extreme, 2, 1, .detail = &tap_op_arg_min},
    {111, "ReverseSequence", reverse_sequence, 77, 2},
    {0},
};
