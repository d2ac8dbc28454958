// GroupedMatMul: each row times the matrices that it selects, as in a mixture of experts.

#include "ops/layers/matmul.h"
#include "ops/rules.h"

enum { X, WEIGHTS, GROUPS, BIAS };

static tap_status infer(const tap_node *node) {
    const tap_gemm_params *params = node->params;
    TAP_TRY(tap_require_rank(node, X, 2, 2));
    TAP_TRY(tap_require_rank(node, WEIGHTS, 3, 3));
    TAP_TRY(tap_require_rank(node, GROUPS, 2, 2));
    TAP_TRY(tap_require_same_type(node, WEIGHTS, X));
    TAP_TRY(tap_require_whole(node, GROUPS));
    tap_product p;
    TAP_TRY(tap_product_resolve(tap_input(node, X), tap_input(node, WEIGHTS), params, &p));
    const tap_shape shape = {
        3, {(int64_t)p.rows, tap_input(node, GROUPS)->shape.dims[1], (int64_t)p.columns}};
    TAP_TRY(tap_require_dims(node, GROUPS, (tap_shape){2, {shape.dims[0], shape.dims[1]}}));
    TAP_TRY(tap_require_dims(node, BIAS, (tap_shape){2, {p.batch.dims[0], shape.dims[2]}}));
    tap_declare(node, 0, tap_input(node, X)->dtype, &shape);
    return NULL;
}

// Only the selected matrices are read, a stored line at a time.
static tap_status evaluate(const tap_node *node, tap_arena *scratch) {
    const tap_gemm_params *params = node->params;
    const tap_tensor *weights = tap_input(node, WEIGHTS);
    const tap_tensor *groups = tap_input(node, GROUPS);
    const size_t lines = (size_t)weights->shape.dims[1];
    const size_t length = (size_t)weights->shape.dims[2];
    const size_t depth = params->transB ? length : lines;
    const size_t columns = params->transB ? lines : length;
    const double *x = tap_tensor_doubles(tap_input(node, X), scratch);
    double *line = TAP_NEW(scratch, double, length);
    double *y = TAP_NEW(scratch, double, tap_tensor_count(tap_output(node, 0)));
    TAP_CHECK_ALLOC(x && line && y);
    for (size_t choice = 0; choice < tap_tensor_count(groups); choice++) {
        const int64_t group = tap_int_at(groups, choice);
        TAP_TRY(tap_require_below(node, GROUPS, group, weights->shape.dims[0]));
        const double *row = x + choice / (size_t)groups->shape.dims[1] * depth;
        double *sums = y + choice * columns;
        if (tap_optional_input(node, BIAS)) {
            tap_load_doubles(tap_tensor_run(tap_input(node, BIAS), (size_t)group * columns),
                             columns, sums);
        }
        for (size_t i = 0; i < lines; i++) {
            tap_load_doubles(tap_tensor_run(weights, ((size_t)group * lines + i) * length), length,
                             line);
            if (params->transB) {
                sums[i] += tap_dot(row, line, length);
            } else {
                tap_add_scaled(sums, row[i], line, length);
            }
        }
    }
    tap_set_doubles(tap_output(node, 0), y);
    return NULL;
}

const tap_op tap_op_grouped_matmul = {
    .name = "GroupedMatMul",
    .inputs = {3, 4},
    .fields = (const tap_field[]){TAP_FIELD(tap_gemm_params, transB), {0}},
    TAP_PARAMS(tap_gemm_params, 0),
    .infer = infer,
    .evaluate = evaluate,
};
