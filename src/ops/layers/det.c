#include <math.h>

#include "ops/rules.h"

static tap_status infer(const tap_node *node) {
    const tap_tensor *x = tap_input(node, 0);
    TAP_TRY(tap_require_rank(node, 0, 2, TAP_MAX_RANK));
    tap_shape shape = x->shape;
    shape.rank -= 2;
    TAP_REQUIRE(shape.dims[shape.rank] == shape.dims[shape.rank + 1],
                "'%s' has shape %s but its matrices must be square", node->inputs[0]->name,
                tap_shape_text(&x->shape).chars);
    tap_declare(node, 0, x->dtype, &shape);
    return NULL;
}

static void swap_rows(double *a, double *b, size_t length) {
    for (size_t i = 0; i < length; i++) {
        const double kept = a[i];
        a[i] = b[i];
        b[i] = kept;
    }
}

// Gaussian elimination with partial pivoting, in place.
static double determinant(double *matrix, size_t size) {
    double product = 1;
    for (size_t k = 0; k < size; k++) {
        double *top = matrix + k * size;
        double *end = matrix + size * size;
        double *pivot = top;
        for (double *row = top + size; row < end; row += size) {
            pivot = fabs(row[k]) > fabs(pivot[k]) || isnan(row[k]) ? row : pivot;
        }
        if (pivot[k] == 0) {
            return 0;
        }
        if (pivot != top) {
            swap_rows(top, pivot, size);
            product = -product;
        }
        product *= top[k];
        for (double *row = top + size; row < end; row += size) {
            const double factor = row[k] / top[k];
            for (size_t j = k + 1; j < size; j++) {
                row[j] -= factor * top[j];
            }
        }
    }
    return product;
}

static tap_status evaluate(const tap_node *node, tap_arena *scratch) {
    const tap_tensor *x = tap_input(node, 0);
    const tap_tensor *y = tap_output(node, 0);
    const size_t size = (size_t)x->shape.dims[x->shape.rank - 1];
    double *matrices = tap_tensor_doubles(x, scratch);
    TAP_CHECK_ALLOC(matrices);
    for (size_t i = 0, count = tap_tensor_count(y); i < count; i++) {
        tap_set_real(y, i, determinant(matrices + i * size * size, size));
    }
    return NULL;
}

const tap_op tap_op_det = {
    .name = "Det",
    .inputs = {1, 1},
    .infer = infer,
    .evaluate = evaluate,
};
