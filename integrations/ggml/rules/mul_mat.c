// MUL_MAT: each row of source 1 times each row of source 0.

#include "buffer.h"
#include "rules/rule.h"

static bool accepts(const struct ggml_tensor *node) {
    // Other operands would be dequantised on every run, which ggml's own kernels beat.
    const struct ggml_tensor *w = node->src[0];
    const bool has_tiles =
        has_tiled_format(w->type) && ggml_is_matrix(w) && !w->view_src && w->op == GGML_OP_NONE;
    return (has_floats(w) || has_tiles) && is_real(node->src[1]);
}

static expr *times_tiles(expr *x, struct ggml_tensor *weights) {
    const tap_tensor *tiles = NULL;
    builder_note(x->graph_builder, buffer_lend_tiles(weights, &tiles));
    if (!tiles) {
        return x;
    }
    expr *right = builder_borrowed(x->graph_builder, weights->name, tap_tensor_dtype(tiles),
                                   *tap_tensor_shape(tiles), tap_tensor_data(tiles));
    tap_shape shape = x->shape;
    shape.dims[COLUMNS] = weights->ne[1];
    const node_spec node = {
        "TiledMatMul", {x, right}, {INT_ATTRIBUTE("N", weights->ne[1])}, "tensortap"};
    return builder_node(node, TAP_FLOAT32, shape);
}

// Neighbouring heads of `x` share a matrix, so they are taken as one head with more rows.
static expr *times_matrices(expr *x, expr *right) {
    if (right->shape.dims[BATCH] > 1) {
        right = expr_stretched(right, BATCH, x->shape.dims[BATCH], STRETCH_EACH);
    }
    tap_shape stacked = x->shape;
    stacked.dims[HEADS] = right->shape.dims[HEADS];
    stacked.dims[ROWS] *= x->shape.dims[HEADS] / stacked.dims[HEADS];
    expr *left = expr_reshaped(x, stacked);
    tap_shape shape = x->shape;
    shape.dims[COLUMNS] = stacked.dims[COLUMNS] = right->shape.dims[ROWS];
    right = expr_transposed(right, (int64_t[]){BATCH, HEADS, COLUMNS, ROWS});
    return expr_reshaped(builder_node((node_spec){"MatMul", {left, right}}, TAP_FLOAT32, stacked),
                         shape);
}

static store translate(segment *s, const struct ggml_tensor *node) {
    const binding weights = source_of(node, 0);
    const bool is_tiled =
        !node->src[0]->view_src && is_tileable(weights.root) && !segment_has_written(s, weights);
    const int axis = segment_token_axis(s, source_of(node, 1), is_tiled ? OUTER_AXES : AXIS(ROWS));
    expr *x = segment_read_floats(s, source_of(node, 1), axis);
    if (is_tiled) {
        s->npu_bytes += s->is_npu ? npu_weight_bytes(weights.root) : 0;
        return (store){{times_tiles(x, weights.root), axis}};
    }
    return (store){{times_matrices(x, segment_read_floats(s, weights, NO_AXIS)), axis}};
}

// Its parameters are the precision of the sums and a hint, neither of which changes the result.
const rule rule_mul_mat = {accepts, translate, .sources = 2, .parameters = 2};
