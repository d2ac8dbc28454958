// MatMul, Gemm and FusedMatMul.

#include "ops/layers/matmul.h"

// Four sums, so that the additions need not wait for one another.
double tap_dot(const double *a, const double *b, size_t count) {
    double sums[4] = {0};
    size_t i = 0;
    for (; i + 4 <= count; i += 4) {
        for (size_t lane = 0; lane < 4; lane++) {
            sums[lane] += a[i + lane] * b[i + lane];
        }
    }
    for (; i < count; i++) {
        sums[0] += a[i] * b[i];
    }
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

void tap_add_scaled(double *sums, double factor, const double *x, size_t count) {
    for (size_t i = 0; i < count; i++) {
        sums[i] += factor * x[i];
    }
}

static tap_shape batch_of(const tap_tensor *tensor) {
    tap_shape batch = tensor->shape;
    batch.rank = (int)tap_max(batch.rank - 2, 0);
    return batch;
}

// Sets `size` to the rows and columns of the operand's matrices. A vector counts as one row.
static tap_matrices describe(const tap_tensor *tensor, const tap_shape *batch, bool is_transposed,
                             size_t size[2]) {
    const tap_shape padded = tap_shape_pad(&tensor->shape, batch->rank + 2);
    const tap_view view = tap_tensor_broadcast(tensor, &padded);
    const int row_axis = batch->rank + is_transposed;
    const int column_axis = batch->rank + !is_transposed;
    tap_matrices matrices = {.row_stride = view.strides[row_axis],
                             .column_stride = view.strides[column_axis]};
    for (int axis = 0; axis < batch->rank; axis++) {
        matrices.batch_strides[axis] = view.strides[axis];
    }
    size[0] = (size_t)padded.dims[row_axis];
    size[1] = (size_t)padded.dims[column_axis];
    return matrices;
}

tap_status tap_product_resolve(const tap_tensor *a, const tap_tensor *b,
                               const tap_gemm_params *params, tap_product *product) {
    TAP_REQUIRE(a->shape.rank > 0 && b->shape.rank > 0, "a scalar is not a matrix");
    product->batch = batch_of(a);
    const tap_shape b_batch = batch_of(b);
    TAP_TRY(tap_shape_broadcast(&product->batch, &b_batch));
    size_t a_size[2];
    size_t b_size[2];
    product->a = describe(a, &product->batch, params->transA && a->shape.rank > 1, a_size);
    product->b = describe(b, &product->batch, params->transB || b->shape.rank == 1, b_size);
    TAP_REQUIRE(a_size[1] == b_size[0], "cannot multiply %s by %s", tap_shape_text(&a->shape).chars,
                tap_shape_text(&b->shape).chars);
    product->rows = a_size[0];
    product->depth = a_size[1];
    product->columns = b_size[1];
    product->result = product->batch;
    if (a->shape.rank > 1) {
        product->result.dims[product->result.rank++] = (int64_t)product->rows;
    }
    if (b->shape.rank > 1) {
        product->result.dims[product->result.rank++] = (int64_t)product->columns;
    }
    return NULL;
}

int64_t tap_matrix_offset(const tap_product *product, const tap_matrices *operand, size_t index) {
    int64_t offset = 0;
    for (int axis = product->batch.rank - 1; axis >= 0; axis--) {
        offset += (int64_t)index % product->batch.dims[axis] * operand->batch_strides[axis];
        index /= (size_t)product->batch.dims[axis];
    }
    return offset;
}

static int64_t depth_of(const tap_shape *a, const tap_shape *b, const tap_shape *result) {
    if (a->rank == 1 || b->rank == 1) {
        return a->rank == 1 ? a->dims[0] : b->dims[0];
    }
    // One of the last two axes of `a` is the rows, and the other is the depth.
    const int64_t *matrix = a->dims + a->rank - 2;
    return matrix[0] == result->dims[result->rank - 2] ? matrix[1] : matrix[0];
}

double tap_matmul_shape_flops(const tap_shape *a, const tap_shape *b, const tap_shape *result) {
    return 2 * (double)tap_shape_count(result) * (double)depth_of(a, b, result);
}

double tap_matmul_flops(const tap_node *node) {
    return tap_matmul_shape_flops(&tap_input(node, 0)->shape, &tap_input(node, 1)->shape,
                                  &tap_output(node, 0)->shape);
}

typedef struct fused_params {
    tap_gemm_params gemm; // first, so that the node reads as a Gemm
    int64_t transBatchA;
    int64_t transBatchB;
} fused_params;

// FusedMatMul may store an operand's rows outermost. This moves that axis behind the batch.
static void move_rows(tap_tensor *tensor, int64_t strides[TAP_MAX_RANK]) {
    const tap_shape stored = tensor->shape;
    const tap_view view = tap_tensor_view(tensor);
    const int last = stored.rank - 1;
    for (int axis = 0; axis <= last; axis++) {
        const int source = axis == last ? last : (axis + 1) % last;
        tensor->shape.dims[axis] = stored.dims[source];
        strides[axis] = view.strides[source];
    }
    tensor->storage.strides = strides;
}

bool tap_transposes_batches(const tap_node *node) {
    const fused_params *fused = node->params;
    return fused->transBatchA || fused->transBatchB;
}

static tap_status resolve(const tap_node *node, tap_product *product) {
    const bool is_fused = node->op == &tap_op_fused_matmul;
    const fused_params *fused = node->params;
    tap_tensor a = *tap_input(node, 0);
    tap_tensor b = *tap_input(node, 1);
    int64_t strides[2][TAP_MAX_RANK];
    if (is_fused && fused->transBatchA) {
        move_rows(&a, strides[0]);
    }
    if (is_fused && fused->transBatchB) {
        move_rows(&b, strides[1]);
    }
    return tap_product_resolve(&a, &b, node->params, product);
}

static tap_status infer(const tap_node *node) {
    TAP_TRY(tap_require_same_type(node, 1, 0));
    TAP_TRY(tap_require_same_type(node, 2, 0));
    if (node->op == &tap_op_gemm) {
        TAP_TRY(tap_require_rank(node, 1, 2, 2));
    }
    tap_product product;
    TAP_TRY(resolve(node, &product));
    TAP_TRY(tap_require_broadcast(node, 2, &product.result));
    tap_declare(node, 0, tap_input(node, 0)->dtype, &product.result);
    return NULL;
}

// Widens `count` lines of `depth` elements, so that each line is contiguous.
static void load_lines(tap_run line, int64_t line_stride, size_t count, size_t depth,
                       double *values) {
    for (size_t i = 0; i < count; i++, line.offset += line_stride) {
        tap_load_doubles(line, depth, values + i * depth);
    }
}

static tap_status evaluate(const tap_node *node, tap_arena *scratch) {
    // Columns are widened a few at a time, which keeps them in the cache.
    enum { BLOCK = 16 };
    const tap_gemm_params *params = node->params;
    const tap_tensor *a = tap_input(node, 0);
    const tap_tensor *b = tap_input(node, 1);
    const tap_tensor *c = tap_optional_input(node, 2);
    const tap_tensor *y = tap_output(node, 0);
    tap_product p = {0};
    TAP_TRY(resolve(node, &p));
    double *rows = TAP_NEW(scratch, double, (p.rows * p.depth));
    double *columns = TAP_NEW(scratch, double, (BLOCK * p.depth));
    double *sums = c && params->beta != 0 ? tap_broadcast_doubles(c, &y->shape, scratch)
                                          : TAP_NEW(scratch, double, tap_tensor_count(y));
    TAP_CHECK_ALLOC(rows && columns && sums);

    for (size_t index = 0; index < tap_shape_count(&p.batch); index++) {
        const tap_run row = {a->dtype, a->data, tap_matrix_offset(&p, &p.a, index),
                             p.a.column_stride};
        load_lines(row, p.a.row_stride, p.rows, p.depth, rows);
        for (size_t first = 0; first < p.columns; first += BLOCK) {
            const size_t count = tap_min_size(BLOCK, p.columns - first);
            tap_run column = {b->dtype, b->data, tap_matrix_offset(&p, &p.b, index),
                              p.b.row_stride};
            column.offset += (int64_t)first * p.b.column_stride;
            load_lines(column, p.b.column_stride, count, p.depth, columns);
            for (size_t m = 0; m < p.rows; m++) {
                double *sum = sums + (index * p.rows + m) * p.columns + first;
                for (size_t n = 0; n < count; n++) {
                    const double dot = tap_dot(rows + m * p.depth, columns + n * p.depth, p.depth);
                    sum[n] = params->alpha * dot + params->beta * sum[n];
                }
            }
        }
    }
    tap_set_doubles(y, sums);
    return NULL;
}

const tap_op tap_op_matmul = {
    .name = "MatMul",
    .inputs = {2, 2},
    TAP_PARAMS(tap_gemm_params, .alpha = 1, .beta = 1),
    .infer = infer,
    .evaluate = evaluate,
    .flops = tap_matmul_flops,
};

static const tap_field gemm_fields[] = {
    TAP_FIELD(tap_gemm_params, alpha),
    TAP_FIELD(tap_gemm_params, beta),
    TAP_FIELD(tap_gemm_params, transA),
    TAP_FIELD(tap_gemm_params, transB),
    {0},
};

const tap_op tap_op_gemm = {
    .name = "Gemm",
    .inputs = {2, 3},
    .fields = gemm_fields,
    TAP_PARAMS(tap_gemm_params, .alpha = 1, .beta = 1),
    .infer = infer,
    .evaluate = evaluate,
    .flops = tap_matmul_flops,
};

static double fused_flops(const tap_node *node) {
    const fused_params *params = node->params;
    tap_tensor a = *tap_input(node, 0);
    int64_t strides[TAP_MAX_RANK];
    if (params->transBatchA) {
        move_rows(&a, strides);
    }
    return tap_matmul_shape_flops(&a.shape, &tap_input(node, 1)->shape,
                                  &tap_output(node, 0)->shape);
}

static const tap_field fused_fields[] = {
    TAP_FIELD(tap_gemm_params, alpha),    TAP_FIELD(tap_gemm_params, transA),
    TAP_FIELD(tap_gemm_params, transB),   TAP_FIELD(fused_params, transBatchA),
    TAP_FIELD(fused_params, transBatchB), {0},
};

const tap_op tap_op_fused_matmul = {
    .name = "FusedMatMul",
    .domain = "com.microsoft",
    .inputs = {2, 2},
    .fields = fused_fields,
    TAP_PARAMS(fused_params, .gemm = {.alpha = 1}),
    .infer = infer,
    .evaluate = evaluate,
    .flops = fused_flops,
};
