// DFT and STFT, as products with the matrix of the transform.

#include "backends/qnn/builder/along.h"
#include "backends/qnn/lower/lowering.h"
#include "ops/delegate.h"
#include "ops/signal/dft.h"

enum { LONGEST_TRANSFORM = 2048 };

static const char *refuses(const tap_node *node) {
    int axis = 0;
    int64_t step = 0;
    int64_t length = 0;
    tap_status_free(node->op == &tap_op_dft ? tap_dft_resolve(node, &axis, &length)
                                            : tap_stft_resolve(node, &step, &length));
    length = tap_max(length, node->op == &tap_op_dft ? tap_input(node, 0)->shape.dims[axis] : 0);
    return length > LONGEST_TRANSFORM ? "it is too long for a matrix of the transform" : NULL;
}

// Transforms `signals`, which are [count, samples, parts]. The transform is linear, so the rows of
// its matrix are what it makes of those of an identity matrix.
static tap_status transform(tap_expr *signals, tap_value *length, tap_expr **spectra) {
    tap_qnn_builder *b = signals->builder;
    const int64_t *dims = signals->shape.dims;
    const int64_t depth = dims[1] * dims[2];
    tap_value identity = {tap_tensor_plain(TAP_FLOAT32, &(tap_shape){3, {depth, dims[1], dims[2]}}),
                          b->node->name};
    identity.tensor.data = TAP_NEW(&b->node_scratch, float, (size_t)(depth * depth));
    TAP_CHECK_ALLOC(identity.tensor.data);
    for (int64_t i = 0; i < depth; i++) {
        tap_set_int(&identity.tensor, (size_t)(i * depth + i), 1);
    }
    const tap_delegate dft = {&tap_op_dft, b->node->params, (tap_value *[]){&identity, length}, 2};
    tap_tensor matrix;
    TAP_TRY(tap_delegate_evaluate(&dft, TAP_FLOAT32, &b->node_scratch, &matrix));
    matrix.shape = (tap_shape){2, {depth, (int64_t)tap_tensor_count(&matrix) / depth}};
    *spectra = tap_matrix_product(tap_viewed(signals, (tap_shape){2, {dims[0], depth}}),
                                  tap_table(b, "transform", matrix.shape, tap_tensor_view(&matrix)),
                                  false);
    return NULL;
}

static tap_status lower_dft(tap_qnn_builder *b, const tap_lowering *self) {
    (void)self;
    int axis = 0;
    int64_t length = 0;
    TAP_TRY(tap_dft_resolve(b->node, &axis, &length));
    tap_expr *x = tap_operand(b, 0);
    const tap_shape *y = &tap_output(b->node, 0)->shape;
    const int last = y->rank - 1;
    const int64_t outer = (int64_t)tap_shape_span(y, 0, axis);
    const int64_t inner = (int64_t)tap_shape_span(y, axis + 1, last);
    const int64_t samples = x->shape.dims[axis];
    const int64_t parts = x->shape.dims[last];
    x = tap_swapped(tap_viewed(x, (tap_shape){4, {outer, samples, inner, parts}}), 1, 2);
    TAP_TRY(transform(tap_viewed(x, (tap_shape){3, {outer * inner, samples, parts}}),
                      tap_input_value(b->node, 1), &x));
    x = tap_viewed(x, (tap_shape){4, {outer, inner, y->dims[axis], y->dims[last]}});
    return tap_emit_output(tap_swapped(x, 1, 2), 0);
}

static tap_status lower_stft(tap_qnn_builder *b, const tap_lowering *self) {
    enum { WINDOW = 2 };
    (void)self;
    int64_t step = 0;
    int64_t length = 0;
    TAP_TRY(tap_stft_resolve(b->node, &step, &length));
    const int64_t *y = tap_output(b->node, 0)->shape.dims;
    const int64_t count = y[1] * length;
    int64_t *positions = TAP_NEW(&b->node_scratch, int64_t, (size_t)count);
    for (int64_t i = 0; positions && i < count; i++) {
        positions[i] = i / length * step + i % length;
    }
    tap_expr *x = tap_operand(b, 0);
    const int64_t parts = x->shape.rank == 3 ? x->shape.dims[2] : 1;
    x = tap_viewed(tap_taken(x, 1, positions, count), (tap_shape){3, {y[0] * y[1], length, parts}});
    if (tap_input_value(b->node, WINDOW)) {
        x = tap_times(x, tap_viewed(tap_operand(b, WINDOW), (tap_shape){2, {length, 1}}));
    }
    TAP_TRY(transform(x, NULL, &x));
    return tap_emit_output(x, 0);
}

const tap_lowering tap_signal_lowerings[] = {
    {&tap_op_dft, NULL, lower_dft, refuses, .takes_any_rank = true},
    {&tap_op_stft, NULL, lower_stft, refuses},
    {0},
};
