// MNN stores no shapes, and lets its users resize any input, so a size is known only where
// constants decide it. An op's own rule serves then. Otherwise the rules here give the rank.

#include "formats/mnn/value.h"

#include <string.h>

enum { MOST_FOLDED_ELEMENTS = 64 };

int64_t tap_mnn_count(const tap_mnn_value *x) {
    const tap_shape *shape = &x->value.tensor.shape;
    bool is_known = shape->rank >= 0;
    for (int axis = 0; axis < shape->rank; axis++) {
        is_known &= shape->dims[axis] >= 0;
    }
    return is_known ? (int64_t)tap_shape_count(shape) : -1;
}

tap_mnn_value *tap_mnn_operand(const tap_mnn_value *x, const tap_op *op, size_t index) {
    enum { MOST_COPIES = 8 };
    const tap_mnn_node *node = x ? x->producer : NULL;
    for (int i = 0; node && node->op == &tap_op_identity && i < MOST_COPIES; i++) {
        node = node->inputs.at[0]->producer;
    }
    return node && node->op == op && index < node->inputs.count ? node->inputs.at[index] : NULL;
}

tap_shape tap_mnn_open_shape(int64_t rank) {
    tap_shape shape = {rank >= 0 && rank <= TAP_MAX_RANK ? (int)rank : -1};
    for (int axis = 0; axis < shape.rank; axis++) {
        shape.dims[axis] = -1;
    }
    return shape;
}

static int64_t attribute(const tap_mnn_node *node, const char *name, int64_t absent) {
    for (size_t i = 0; i < node->attributes.count; i++) {
        if (strcmp(node->attributes.at[i].name, name) == 0) {
            return node->attributes.at[i].value.integer;
        }
    }
    return absent;
}

static bool gives_truth(const tap_op *op) {
    return TAP_IS_ONE_OF(op, &tap_op_greater, &tap_op_greater_or_equal, &tap_op_less,
                         &tap_op_less_or_equal, &tap_op_equal, &tap_op_logical_and,
                         &tap_op_logical_or, &tap_op_logical_xor);
}

static bool broadcasts(const tap_op *op) {
    return gives_truth(op) || TAP_IS_ONE_OF(op, &tap_op_add, &tap_op_sub, &tap_op_mul, &tap_op_div,
                                            &tap_op_pow, &tap_op_mod, &tap_op_min, &tap_op_max,
                                            &tap_op_where, &tap_op_bitwise_and, &tap_op_bitwise_or,
                                            &tap_op_bitwise_xor, &tap_op_bit_shift, &tap_op_matmul);
}

static bool reduces(const tap_op *op) {
    return TAP_IS_ONE_OF(op, &tap_op_reduce_sum, &tap_op_reduce_l1, &tap_op_reduce_sum_square,
                         &tap_op_reduce_mean, &tap_op_reduce_max, &tap_op_reduce_min,
                         &tap_op_reduce_prod);
}

static tap_dtype dtype_of(const tap_mnn_node *node, size_t output) {
    const tap_op *op = node->op;
    tap_dtype dtype = tap_mnn_dtype(node->inputs.at[0]);
    if (gives_truth(op)) {
        dtype = TAP_BOOL;
    } else if (op == &tap_op_cast) {
        dtype = (tap_dtype)attribute(node, "to", 0);
    } else if (TAP_IS_ONE_OF(op, &tap_op_shape, &tap_op_size, &tap_op_non_zero, &tap_op_arg_max,
                             &tap_op_arg_min, &tap_op_non_max_suppression) ||
               (output && TAP_IS_ONE_OF(op, &tap_op_top_k, &tap_op_max_pool))) {
        dtype = TAP_INT64;
    } else if (TAP_IS_ONE_OF(op, &tap_op_where, &tap_op_dequantize_linear,
                             &tap_op_dequantize_affine)) {
        dtype = tap_mnn_dtype(node->inputs.at[1]);
    } else if (TAP_IS_ONE_OF(op, &tap_op_one_hot, &tap_op_quantize_linear)) {
        dtype = tap_mnn_dtype(node->inputs.at[2]);
    }
    return dtype;
}

// These keep "unknown" unknown.

static int64_t plus(int64_t a, int64_t b, int64_t more) {
    return a < 0 || b < 0 ? -1 : a + b + more;
}

static int64_t minus(int64_t a, int64_t b) {
    return a < 0 || b < 0 ? -1 : a - b;
}

static int64_t larger(int64_t a, int64_t b) {
    return a < 0 || b < 0 ? -1 : tap_max(a, b);
}

static int64_t broadcast_rank(const tap_mnn_node *node) {
    int64_t rank = 0;
    for (size_t i = 0; i < node->inputs.count; i++) {
        const int own = tap_mnn_rank(node->inputs.at[i]);
        rank = larger(rank, node->op == &tap_op_matmul && own < 2 ? -1 : own);
    }
    return rank;
}

// For the ops whose second input lists axes or sizes.
static int64_t listed_rank(const tap_mnn_node *node, int64_t rank, int64_t listed) {
    const tap_op *op = node->op;
    if (op == &tap_op_reshape || op == &tap_op_expand) {
        return op == &tap_op_reshape ? listed : larger(rank, listed);
    }
    if (op == &tap_op_unsqueeze) {
        return plus(rank, listed, 0);
    }
    if (op == &tap_op_squeeze) {
        return listed ? minus(rank, listed) : -1;
    }
    return attribute(node, "keepdims", 1) ? rank : listed ? minus(rank, listed) : 0;
}

static int64_t rank_of(const tap_mnn_node *node, size_t output) {
    const tap_op *op = node->op;
    const int64_t rank = tap_mnn_rank(node->inputs.at[0]);
    const tap_mnn_value *second = node->inputs.count > 1 ? node->inputs.at[1] : NULL;
    if (broadcasts(op)) {
        return broadcast_rank(node);
    }
    if (reduces(op) ||
        TAP_IS_ONE_OF(op, &tap_op_reshape, &tap_op_expand, &tap_op_squeeze, &tap_op_unsqueeze)) {
        return listed_rank(node, rank, second ? tap_mnn_count(second) : 0);
    }
    if (second && op == &tap_op_gather) {
        return plus(rank, tap_mnn_rank(second), -1);
    }
    if (second && op == &tap_op_gather_nd) {
        const int last = tap_mnn_rank(second) - 1;
        return minus(plus(rank, last, 0), tap_mnn_size(second, last));
    }
    const struct {
        const tap_op *op;
        int64_t rank;
    } others[] = {
        {&tap_op_size, 0},
        {&tap_op_shape, 1},
        {&tap_op_range, 1},
        {&tap_op_flatten, 2},
        {&tap_op_non_zero, 2},
        {&tap_op_non_max_suppression, 2},
        {&tap_op_gru, output ? 3 : 4},
        {&tap_op_one_hot, plus(rank, 1, 0)},
        {&tap_op_arg_max, minus(rank, 1)},
        {&tap_op_arg_min, minus(rank, 1)},
        {&tap_op_det, minus(rank, 2)},
    };
    for (size_t i = 0; i < TAP_COUNT_OF(others); i++) {
        if (others[i].op == op) {
            return others[i].rank;
        }
    }
    return rank;
}

// The sizes that shape arithmetic needs, and those that show a convolution to be a product.
static void add_sizes(const tap_mnn_node *node, tap_shape *shape) {
    const tap_mnn_value *x = node->inputs.at[0];
    const int rank = tap_mnn_rank(x);
    const tap_tensor *sizes =
        node->op == &tap_op_reshape ? tap_mnn_known(node->inputs.at[1]) : NULL;
    if (node->op == &tap_op_shape && rank >= 0) {
        const int64_t start = attribute(node, "start", 0);
        const int64_t end = attribute(node, "end", rank);
        shape->dims[0] = tap_max(tap_clamp(end < 0 ? end + rank : end, 0, rank) -
                                     tap_clamp(start < 0 ? start + rank : start, 0, rank),
                                 0);
    } else if (sizes) {
        for (int axis = 0; axis < shape->rank; axis++) {
            const int64_t size = tap_int_at(sizes, (size_t)axis);
            shape->dims[axis] = size > 0 ? size : -1;
        }
    } else if (TAP_IS_ONE_OF(node->op, &tap_op_identity, &tap_op_relu, &tap_op_gelu,
                             &tap_op_clip)) {
        *shape = x->value.tensor.shape;
    }
}

static void guess(const tap_mnn_node *node) {
    for (size_t i = 0; i < node->outputs.count; i++) {
        tap_shape shape = tap_mnn_open_shape(rank_of(node, i));
        add_sizes(node, &shape);
        tap_shape bounded = shape;
        for (int axis = 0; axis < shape.rank; axis++) {
            bounded.dims[axis] = tap_max(shape.dims[axis], 1);
        }
        tap_status too_large = shape.rank < 0 ? NULL : tap_shape_check(&bounded);
        shape = too_large ? tap_mnn_open_shape(shape.rank) : shape;
        tap_status_free(too_large);
        node->outputs.at[i]->value.tensor = tap_tensor_plain(dtype_of(node, i), &shape);
    }
}

static bool has_known_shapes(const tap_mnn_node *node) {
    for (size_t i = 0; i < node->inputs.count; i++) {
        const tap_mnn_value *x = node->inputs.at[i];
        if (x && (tap_mnn_count(x) < 0 ||
                  (tap_has_input(node->op->shape_inputs, i) && !tap_mnn_known(x)))) {
            return false;
        }
    }
    return !(node->op->flags & TAP_OP_DYNAMIC);
}

static tap_value **graph_values(tap_mnn_values values, tap_arena *arena) {
    tap_value **list = TAP_NEW(arena, tap_value *, values.count);
    for (size_t i = 0; list && i < values.count; i++) {
        list[i] = values.at[i] ? &values.at[i]->value : NULL;
    }
    return list;
}

static tap_status infer_exactly(const tap_mnn_node *node, tap_arena *arena, tap_arena *scratch) {
    const tap_op *op = node->op;
    void *params = tap_arena_copy(scratch, op->defaults, op->params_size);
    const tap_node own = {op,
                          params,
                          op->name,
                          .inputs = graph_values(node->inputs, scratch),
                          .outputs = graph_values(node->outputs, scratch),
                          .input_count = node->inputs.count,
                          .output_count = node->outputs.count};
    TAP_CHECK_ALLOC(params && own.inputs && own.outputs);
    TAP_TRY(tap_read_attributes(op->fields, node->attributes.at, node->attributes.count, params));
    TAP_TRY(tap_node_check_arity(&own));
    TAP_TRY(tap_node_infer(&own));
    const bool is_cheap = (op->flags & TAP_OP_VIEW) ||
                          ((op->flags & (TAP_OP_CHEAP | TAP_OP_SHRINKS | TAP_OP_READS_SHAPE)) &&
                           tap_tensor_count(tap_output(&own, 0)) <= MOST_FOLDED_ELEMENTS);
    if (!is_cheap || !(tap_node_is_foldable(&own) || (op->flags & TAP_OP_READS_SHAPE))) {
        return NULL;
    }
    tap_arena workspace = {0};
    tap_status status = tap_node_fold(&own, TAP_VALUE_WEIGHT, arena, &workspace);
    tap_arena_release(&workspace);
    return status;
}

tap_status tap_mnn_infer(const tap_mnn_node *node, tap_arena *arena, tap_arena *scratch) {
    if (has_known_shapes(node)) {
        tap_status status = infer_exactly(node, arena, scratch);
        if (!status || tap_status_code(status) == TAP_OUT_OF_MEMORY) {
            return status;
        }
        // The node may be in a branch that is never taken. If it runs, it will fail then.
        tap_status_free(status);
    }
    guess(node);
    return NULL;
}
