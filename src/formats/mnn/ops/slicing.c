// Ops that join, cut or pad tensors.

#include "formats/mnn/data.h"

static tap_mnn_value *is_negative(tap_mnn_emitter *e, tap_mnn_value *x) {
    return APPLY(e, less, x, NUMBERS(e, 0));
}

static tap_mnn_value *join(tap_mnn_emitter *e, int64_t axis, tap_mnn_value **parts, size_t count) {
    return tap_mnn_apply(e, &tap_op_concat, WITH(AN_INT("axis", axis)),
                         (tap_mnn_values){parts, count});
}

static tap_status concat(tap_mnn_emitter *e, tap_mnn_op *op) {
    tap_mnn_value **parts = TAP_NEW(&e->arena, tap_mnn_value *, op->inputs.count);
    TAP_CHECK_ALLOC(parts);
    size_t count = 0;
    for (size_t i = 0; i < op->inputs.count; i++) {
        tap_mnn_value *x = op->inputs.at[i];
        const int rank = count ? tap_mnn_rank(parts[0]) : 1;
        while (tap_mnn_rank(x) >= 0 && tap_mnn_rank(x) < rank) {
            x = APPLY(e, unsqueeze, x, NUMBERS(e, -1));
        }
        parts[count] = x;
        count += tap_mnn_count(x) != 0;
    }
    return tap_mnn_give(op, count ? join(e, tap_table_int(op->params, 0, 0), parts, count)
                                  : op->inputs.at[0]);
}

static tap_status pack(tap_mnn_emitter *e, tap_mnn_op *op) {
    const int64_t axis = tap_table_int(op->params, 1, 0);
    tap_mnn_value **parts = TAP_NEW(&e->arena, tap_mnn_value *, op->inputs.count);
    TAP_CHECK_ALLOC(parts);
    bool are_numbers = false;
    for (size_t i = 0; i < op->inputs.count; i++) {
        are_numbers |= tap_mnn_rank(op->inputs.at[i]) == 0;
    }
    for (size_t i = 0; i < op->inputs.count; i++) {
        tap_mnn_value *x = op->inputs.at[i];
        parts[i] = are_numbers ? APPLY(e, reshape, x, NUMBERS(e, 1))
                               : APPLY(e, unsqueeze, x, NUMBERS(e, axis));
    }
    return tap_mnn_give(op, join(e, axis, parts, op->inputs.count));
}

static tap_status unpack(tap_mnn_emitter *e, tap_mnn_op *op) {
    const int64_t axis = tap_table_int(op->params, 0, 0);
    for (size_t i = 0; i < op->output_count; i++) {
        op->outputs[i] = APPLY_WITH(e, gather, WITH(AN_INT("axis", axis)), op->inputs.at[0],
                                    tap_mnn_number(e, TAP_INT64, (double)i));
    }
    return NULL;
}

// Gives a size of -1 whatever the others leave.
static tap_mnn_value *complete_sizes(tap_mnn_emitter *e, tap_mnn_value *sizes, tap_mnn_value *x,
                                     int64_t axis) {
    const tap_tensor *known = tap_mnn_known(sizes);
    bool is_complete = known;
    for (size_t i = 0; known && i < tap_tensor_count(known); i++) {
        is_complete &= tap_int_at(known, i) >= 0;
    }
    if (is_complete) {
        return sizes;
    }
    tap_mnn_value *whole = tap_mnn_sizes(e, x, axis, tap_mnn_after(axis));
    tap_mnn_value *taken = APPLY(e, add, APPLY(e, reduce_sum, sizes), NUMBERS(e, 1));
    return APPLY(e, where, is_negative(e, sizes), APPLY(e, sub, whole, taken), sizes);
}

// MNN calls it Slice.
static tap_status split(tap_mnn_emitter *e, tap_mnn_op *op) {
    enum { AXIS, POINTS, SOURCE };
    enum { CAFFE = 0, TORCH = 4 };
    const int64_t axis = tap_table_int(op->params, AXIS, 0);
    const int8_t source = tap_table_byte(op->params, SOURCE, CAFFE);
    const tap_ints points = tap_mnn_int_field(e, op->params, POINTS);
    const size_t count = op->output_count;
    tap_mnn_value *sizes =
        op->inputs.count > 1 ? tap_mnn_list(e, op->inputs.at[1]) : tap_mnn_ints(e, points);
    const bool is_single = tap_mnn_count(sizes) == 0 || tap_mnn_count(sizes) == 1;
    if (source == CAFFE && points.count) {
        sizes =
            APPLY(e, sub, sizes, JOINED(e, 0, NUMBERS(e, 0), tap_mnn_slice(e, sizes, 0, 0, -1)));
        sizes = JOINED(e, 0, tap_mnn_slice(e, sizes, 0, 0, (int64_t)count - 1), NUMBERS(e, -1));
    } else if (source == TORCH && tap_mnn_count(sizes) == 1) {
        sizes =
            JOINED(e, 0, APPLY(e, expand, sizes, NUMBERS(e, (int64_t)count - 1)), NUMBERS(e, -1));
    } else if (is_single) {
        sizes = NULL;
    }
    tap_mnn_value *x = op->inputs.at[0];
    const tap_attribute attributes[] = {AN_INT("axis", axis),
                                        AN_INT("num_outputs", (int64_t)count)};
    const tap_mnn_node node = {&tap_op_split,
                               {attributes, sizes ? 1 : 2},
                               VALUES(x, sizes ? complete_sizes(e, sizes, x, axis) : NULL)};
    tap_mnn_add_node(e, &node, op->outputs, count);
    return NULL;
}

static tap_status slice_by_sizes(tap_mnn_emitter *e, tap_mnn_op *op) {
    tap_mnn_value *starts = tap_mnn_list(e, op->inputs.at[1]);
    tap_mnn_value *sizes = tap_mnn_list(e, op->inputs.at[2]);
    tap_mnn_value *ends = APPLY(e, add, starts, sizes);
    tap_mnn_value *wraps = APPLY(e, logical_and, is_negative(e, starts),
                                 APPLY(e, greater_or_equal, ends, NUMBERS(e, 0)));
    ends = APPLY(e, where, APPLY(e, logical_or, is_negative(e, sizes), wraps),
                 NUMBERS(e, INT32_MAX), ends);
    return tap_mnn_give(op, APPLY(e, slice, op->inputs.at[0], starts, ends));
}

enum { BEGIN_MASK = 2, END_MASK, ELLIPSIS_MASK, NEW_AXIS_MASK, SHRINK_MASK, IS_FROM_ONNX };

// One of TensorFlow's slices. Entries after an ellipsis count their axes from the end.
typedef struct entries {
    tap_table masks;
    size_t count;
    int64_t axes[32];
} entries;

// The entries whose bit in a mask is set, or clear: their axes, or else their numbers.
static tap_mnn_value *pick(tap_mnn_emitter *e, const entries *all, uint32_t mask, bool as_axes) {
    int64_t picked[TAP_COUNT_OF(all->axes)];
    size_t count = 0;
    for (size_t i = 0; i < all->count; i++) {
        picked[count] = as_axes ? all->axes[i] : (int64_t)i;
        count += mask >> i & 1;
    }
    return count ? tap_mnn_ints(e, (tap_ints){picked, count}) : NULL;
}

// `then` for the entries in the mask.
static tap_mnn_value *masked(tap_mnn_emitter *e, const entries *all, uint32_t mask,
                             tap_mnn_value *then, tap_mnn_value *otherwise) {
    int64_t bits[TAP_COUNT_OF(all->axes)];
    for (size_t i = 0; i < all->count; i++) {
        bits[i] = mask >> i & 1;
    }
    tap_mnn_value *truths =
        tap_mnn_cast(e, tap_mnn_ints(e, (tap_ints){bits, all->count}), TAP_BOOL);
    return mask ? APPLY(e, where, truths, then, otherwise) : otherwise;
}

static uint32_t mask_of(const entries *all, size_t slot) {
    return (uint32_t)tap_table_int(all->masks, slot, 0);
}

static tap_mnn_value *slice_with_masks(tap_mnn_emitter *e, const entries *all, tap_mnn_value *x,
                                       tap_mnn_value *starts, tap_mnn_value *ends,
                                       tap_mnn_value *steps) {
    const uint32_t added = mask_of(all, NEW_AXIS_MASK) & ~mask_of(all, ELLIPSIS_MASK);
    const uint32_t sliced = ~(added | mask_of(all, ELLIPSIS_MASK));
    const uint32_t shrunk = mask_of(all, SHRINK_MASK) & sliced;
    tap_mnn_value *far = NUMBERS(e, INT32_MAX);
    tap_mnn_value *is_reversed = is_negative(e, steps);
    tap_mnn_value *next = APPLY(e, where, APPLY(e, equal, starts, NUMBERS(e, -1)), far,
                                APPLY(e, add, starts, NUMBERS(e, 1)));
    starts = masked(e, all, mask_of(all, BEGIN_MASK) & ~shrunk,
                    APPLY(e, where, is_reversed, far, NUMBERS(e, 0)), starts);
    ends = masked(e, all, mask_of(all, END_MASK),
                  APPLY(e, where, is_reversed, NUMBERS(e, INT32_MIN), far), ends);
    ends = masked(e, all, shrunk, next, ends);
    steps = masked(e, all, shrunk, NUMBERS(e, 1), steps);

    tap_mnn_value *axes = pick(e, all, added, true);
    x = axes ? APPLY(e, unsqueeze, x, axes) : x;
    tap_mnn_value *kept = pick(e, all, sliced, false);
    if (kept) {
        x = APPLY(e, slice, x, APPLY(e, gather, starts, kept), APPLY(e, gather, ends, kept),
                  pick(e, all, sliced, true), APPLY(e, gather, steps, kept));
    }
    axes = pick(e, all, shrunk, true);
    return axes ? APPLY(e, squeeze, x, axes) : x;
}

static tap_status slice_as_tensorflow(tap_mnn_emitter *e, const tap_mnn_op *op, tap_mnn_value *x,
                                      tap_mnn_value **y) {
    tap_mnn_value *starts = tap_mnn_list(e, op->inputs.at[1]);
    tap_mnn_value *ends = tap_mnn_list(e, op->inputs.at[2]);
    tap_mnn_value *steps = tap_mnn_list(e, tap_mnn_input(op, 3));
    entries all = {op->params};
    uint32_t any = 0;
    for (size_t slot = BEGIN_MASK; slot <= SHRINK_MASK; slot++) {
        any |= mask_of(&all, slot);
    }
    if (!any) {
        *y = APPLY(e, slice, x, starts, ends, NULL, steps);
        return NULL;
    }
    const int64_t count = tap_max(tap_mnn_count(starts), steps ? tap_mnn_count(steps) : -1);
    if (count < 0 || count >= (int64_t)TAP_COUNT_OF(all.axes)) {
        return TAP_MNN_LACKS("%s", "a slice with masks and an unknown number of entries");
    }
    all.count = (size_t)count;
    for (int64_t i = 0; i < count; i++) {
        all.axes[i] = mask_of(&all, ELLIPSIS_MASK) & ((1U << i) - 1) ? i - count : i;
    }
    steps = steps ? steps : APPLY(e, expand, NUMBERS(e, 1), NUMBERS(e, count));
    *y = slice_with_masks(e, &all, x, starts, ends, steps);
    return NULL;
}

static tap_status strided_slice(tap_mnn_emitter *e, tap_mnn_op *op) {
    tap_mnn_value *x = op->inputs.at[0];
    if (tap_table_int(op->params, IS_FROM_ONNX, 0)) {
        tap_mnn_value *lists[4];
        for (size_t i = 0; i < TAP_COUNT_OF(lists); i++) {
            lists[i] = tap_mnn_list(e, tap_mnn_input(op, 1 + i));
        }
        return tap_mnn_give(op, APPLY(e, slice, x, lists[0], lists[1], lists[2], lists[3]));
    }
    tap_mnn_value *assigned = tap_mnn_input(op, 4);
    if (!assigned) {
        return slice_as_tensorflow(e, op, x, op->outputs);
    }
    // Slicing the elements' own positions shows where the new ones go.
    tap_mnn_value *sizes = APPLY(e, shape, x);
    tap_mnn_value *places = APPLY(e, range, tap_mnn_number(e, TAP_INT64, 0), APPLY(e, size, x),
                                  tap_mnn_number(e, TAP_INT64, 1));
    TAP_TRY(slice_as_tensorflow(e, op, tap_mnn_reshape(e, places, sizes), &places));
    assigned = APPLY(e, expand, assigned, APPLY(e, shape, places));
    tap_mnn_value *y = APPLY(e, scatter_elements, tap_mnn_flat(e, x), tap_mnn_flat(e, places),
                             tap_mnn_flat(e, assigned));
    return tap_mnn_give(op, tap_mnn_reshape(e, y, sizes));
}

static tap_status reverse(tap_mnn_emitter *e, tap_mnn_op *op) {
    tap_mnn_value *axes = tap_mnn_list(e, op->inputs.at[1]);
    tap_mnn_value *back = APPLY(e, expand, NUMBERS(e, -1), APPLY(e, shape, axes));
    tap_mnn_value *ends = APPLY(e, expand, NUMBERS(e, INT32_MIN), APPLY(e, shape, axes));
    return tap_mnn_give(op, APPLY(e, slice, op->inputs.at[0], back, ends, axes, back));
}

// Unlike reflection, it repeats the edge. ONNX has no such mode.
static tap_mnn_value *mirror(tap_mnn_emitter *e, tap_mnn_value *x, tap_mnn_value *pairs,
                             int64_t axis) {
    tap_mnn_value *one = tap_mnn_number(e, TAP_INT64, 1);
    tap_mnn_value *length = tap_mnn_scalar(e, tap_mnn_sizes(e, x, axis, axis + 1));
    tap_mnn_value *before = APPLY(e, gather, pairs, tap_mnn_number(e, TAP_INT64, 2 * (double)axis));
    tap_mnn_value *after =
        APPLY(e, gather, pairs, tap_mnn_number(e, TAP_INT64, 2 * (double)axis + 1));
    tap_mnn_value *at = APPLY(e, range, APPLY(e, neg, before), APPLY(e, add, length, after), one);
    at = APPLY(e, max, at, APPLY(e, sub, APPLY(e, neg, at), one));
    tap_mnn_value *end = APPLY(e, sub, APPLY(e, add, length, length), one);
    return APPLY_WITH(e, gather, WITH(AN_INT("axis", axis)), x,
                      APPLY(e, min, at, APPLY(e, sub, end, at)));
}

static tap_status padding(tap_mnn_emitter *e, tap_mnn_op *op) {
    static const char *const modes[] = {"constant", "reflect", NULL, "edge"};
    const size_t mode = (size_t)tap_table_byte(op->params, 0, 0);
    tap_mnn_value *x = op->inputs.at[0];
    tap_mnn_value *pairs = tap_mnn_list(e, op->inputs.at[1]);
    const int64_t count = tap_mnn_count(pairs) < 0 ? tap_mnn_rank(x) : tap_mnn_count(pairs) / 2;
    if (mode >= TAP_COUNT_OF(modes) || (!modes[mode] && (count < 0 || count > TAP_MAX_RANK))) {
        return TAP_MNN_LACKS("mode %zu, on this input,", mode);
    }
    if (!modes[mode]) {
        for (int64_t axis = 0; axis < count; axis++) {
            x = mirror(e, x, pairs, axis);
        }
        return tap_mnn_give(op, x);
    }
    tap_mnn_value *rows = APPLY(e, reshape, pairs, NUMBERS(e, -1, 2));
    tap_mnn_value *value = mode == 0 ? tap_mnn_scalar(e, tap_mnn_input(op, 2)) : NULL;
    return tap_mnn_give(op, APPLY_WITH(e, pad, WITH(A_STRING("mode", modes[mode])), x,
                                       tap_mnn_flat(e, APPLY(e, transpose, rows)),
                                       value ? tap_mnn_cast(e, value, tap_mnn_dtype(x)) : NULL));
}

const tap_mnn_op_type tap_mnn_slicing_ops[] = {
    {10, "Concat", concat, 4, 1},
    {44, "Pack", pack, 28, 1},
    {102, "Unpack", unpack, 4, 1, TAP_ANY_NUMBER},
    {83, "Slice", split, 61, 1, TAP_ANY_NUMBER},
    {84, "SliceTf", slice_by_sizes, 0, 3},
    {91, "StridedSlice", strided_slice, 65, 3},
    {142, "Reverse", reverse, 0, 2},
    {45, "Padding", padding, 84, 2},
    {0},
};
