#include "formats/mnn/idioms.h"

static tap_tensor new_tensor(tap_mnn_emitter *e, tap_dtype dtype, const tap_shape *shape) {
    tap_tensor tensor = tap_tensor_plain(dtype, shape);
    tensor.data = tap_arena_alloc(e->lasting, tap_tensor_bytes(&tensor), 1);
    return tensor;
}

tap_mnn_value *tap_mnn_number(tap_mnn_emitter *e, tap_dtype dtype, double number) {
    const tap_tensor tensor = new_tensor(e, dtype, &(tap_shape){0});
    if (tensor.data) {
        tap_set_real(&tensor, 0, number);
    }
    return tap_mnn_constant(e, &tensor);
}

tap_mnn_value *tap_mnn_like(tap_mnn_emitter *e, const tap_mnn_value *x, double number) {
    return tap_mnn_number(e, tap_mnn_dtype(x), number);
}

tap_mnn_value *tap_mnn_ints(tap_mnn_emitter *e, tap_ints ints) {
    const tap_tensor tensor = new_tensor(e, TAP_INT64, &(tap_shape){1, {(int64_t)ints.count}});
    if (tensor.data && ints.count) {
        tap_set_ints(&tensor, ints.at);
    }
    return tap_mnn_constant(e, &tensor);
}

tap_mnn_value *tap_mnn_truth(const tap_mnn_value *x) {
    tap_mnn_value *source = tap_mnn_operand(x, &tap_op_cast, 0);
    return source && tap_mnn_dtype(source) == TAP_BOOL ? source : NULL;
}

tap_mnn_value *tap_mnn_cast(tap_mnn_emitter *e, tap_mnn_value *x, tap_dtype dtype) {
    if (tap_mnn_dtype(x) == dtype) {
        return x;
    }
    tap_mnn_value *source = tap_mnn_operand(x, &tap_op_cast, 0);
    if (source && (tap_mnn_dtype(source) == TAP_BOOL ||
                   (tap_mnn_dtype(source) == TAP_INT64 && tap_mnn_dtype(x) == TAP_INT32))) {
        x = source;
    }
    return tap_mnn_dtype(x) == dtype ? x : APPLY_WITH(e, cast, WITH(AN_INT("to", dtype)), x);
}

tap_mnn_value *tap_mnn_flat(tap_mnn_emitter *e, tap_mnn_value *x) {
    return !x || tap_mnn_rank(x) == 1 ? x : APPLY(e, reshape, x, NUMBERS(e, -1));
}

tap_mnn_value *tap_mnn_scalar(tap_mnn_emitter *e, tap_mnn_value *x) {
    return !x || !tap_mnn_rank(x) ? x : APPLY(e, reshape, x, tap_mnn_ints(e, (tap_ints){0}));
}

tap_mnn_value *tap_mnn_list(tap_mnn_emitter *e, tap_mnn_value *x) {
    return x ? tap_mnn_flat(e, tap_mnn_cast(e, x, TAP_INT64)) : NULL;
}

tap_mnn_value *tap_mnn_reshape(tap_mnn_emitter *e, tap_mnn_value *x, tap_mnn_value *shape) {
    return APPLY_WITH(e, reshape, WITH(AN_INT("allowzero", 1)), x, shape);
}

tap_mnn_value *tap_mnn_sizes(tap_mnn_emitter *e, tap_mnn_value *x, int64_t start, int64_t end) {
    return APPLY_WITH(e, shape, WITH(AN_INT("start", start), AN_INT("end", end)), x);
}

tap_mnn_value *tap_mnn_slice(tap_mnn_emitter *e, tap_mnn_value *x, int64_t axis, int64_t start,
                             int64_t end) {
    return APPLY(e, slice, x, NUMBERS(e, start), NUMBERS(e, end), NUMBERS(e, axis));
}

tap_mnn_value *tap_mnn_with_ones(tap_mnn_emitter *e, tap_mnn_value *sizes, tap_mnn_value *x,
                                 int64_t axis) {
    tap_mnn_value *after = tap_mnn_sizes(e, x, tap_mnn_after(axis), TAP_MAX_RANK);
    return JOINED(e, 0, sizes, APPLY(e, expand, NUMBERS(e, 1), APPLY(e, shape, after)));
}

tap_mnn_value *tap_mnn_by_channel(tap_mnn_emitter *e, tap_mnn_value *vector, tap_mnn_value *x) {
    if (x->format == TAP_MNN_NHWC || tap_mnn_count(vector) == 1) {
        return vector;
    }
    return APPLY(e, reshape, vector, tap_mnn_with_ones(e, NUMBERS(e, -1), x, 1));
}

static tap_mnn_value *move_channels(tap_mnn_emitter *e, tap_mnn_value *x, bool to_last) {
    const int rank = tap_mnn_rank(x) < 0 ? 4 : tap_mnn_rank(x);
    int64_t order[TAP_MAX_RANK];
    tap_channel_order(rank, to_last, order);
    const tap_ints perm = {order, (size_t)rank};
    return rank > 2 ? APPLY_WITH(e, transpose, WITH(SOME_INTS("perm", perm)), x) : x;
}

tap_mnn_value *tap_mnn_channels_first(tap_mnn_emitter *e, tap_mnn_value *x) {
    return move_channels(e, x, false);
}

tap_mnn_value *tap_mnn_channels_last(tap_mnn_emitter *e, tap_mnn_value *x) {
    return move_channels(e, x, true);
}
