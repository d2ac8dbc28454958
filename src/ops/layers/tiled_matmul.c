#include "ops/layers/tiled_matmul.h"

#include "ops/layers/matmul.h"
#include "ops/rules.h"

enum { A, WEIGHTS };

typedef struct tiled_params {
    int64_t N;
} tiled_params;

static tap_status describe(const tap_node *node, tap_matrix *matrix) {
    const tiled_params *params = node->params;
    TAP_TRY_IN(tap_tiled_describe(tap_input(node, WEIGHTS), params->N, matrix), "'%s'",
               node->inputs[WEIGHTS]->name);
    return NULL;
}

tap_matrix tap_tiled_matrix(const tap_node *node) {
    tap_matrix matrix;
    tap_status_free(describe(node, &matrix));
    return matrix;
}

static tap_status infer(const tap_node *node) {
    tap_matrix matrix;
    TAP_TRY(describe(node, &matrix));
    TAP_TRY(tap_require_floats(node, A));
    TAP_TRY(tap_require_rank(node, A, 1, TAP_MAX_RANK));
    tap_shape shape = tap_input(node, A)->shape;
    shape.dims[shape.rank - 1] = matrix.columns;
    TAP_TRY(tap_require_dims(node, A, shape));
    shape.dims[shape.rank - 1] = matrix.rows;
    tap_declare(node, 0, tap_input(node, A)->dtype, &shape);
    return NULL;
}

static tap_status evaluate(const tap_node *node, tap_arena *scratch) {
    const tap_matrix matrix = tap_tiled_matrix(node);
    const tap_tensor *y = tap_output(node, 0);
    const size_t depth = (size_t)matrix.columns;
    const size_t columns = (size_t)matrix.rows;
    const size_t rows = tap_tensor_count(y) / columns;
    const double *a = tap_tensor_doubles(tap_input(node, A), scratch);
    double *weights = TAP_NEW(scratch, double, depth);
    TAP_CHECK_ALLOC(a && weights);
    tap_block_matrix blocks;
    const bool has_blocks = tap_tiled_blocks(tap_input(node, WEIGHTS), columns, &blocks);
    for (size_t n = 0; n < columns; n++) {
        if (has_blocks) {
            tap_dequantize_row(&blocks, n, weights);
        } else {
            tap_load_doubles(tap_tiled_row(tap_input(node, WEIGHTS), n), depth, weights);
        }
        for (size_t m = 0; m < rows; m++) {
            tap_set_real(y, m * columns + n, tap_dot(a + m * depth, weights, depth));
        }
    }
    return NULL;
}

static double flops(const tap_node *node) {
    return 2 * (double)tap_tensor_count(tap_output(node, 0)) *
           (double)tap_tiled_matrix(node).columns;
}

static const tap_field fields[] = {
    TAP_REQUIRED_FIELD(tiled_params, N),
    {0},
};

const tap_op tap_op_tiled_matmul = {
    .name = "TiledMatMul",
    .domain = TAP_DOMAIN,
    .inputs = {2, 2},
    .fields = fields,
    TAP_PARAMS(tiled_params, 0),
    .infer = infer,
    .evaluate = evaluate,
    .flops = flops,
};
