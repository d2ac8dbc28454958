// Matrix products.

#ifndef TAP_OPS_LAYERS_MATMUL_H
#define TAP_OPS_LAYERS_MATMUL_H

#include "ops/rules.h"

// The parameters of Gemm, and of MatMul, which keeps the defaults. Named as in ONNX.
typedef struct tap_gemm_params {
    float alpha;
    float beta;
    int64_t transA;
    int64_t transB;
} tap_gemm_params;

// Where an operand's matrices lie, in elements.
typedef struct tap_matrices {
    int64_t batch_strides[TAP_MAX_RANK]; // 0 along a batch axis that is broadcast
    int64_t row_stride;
    int64_t column_stride;
} tap_matrices;

// A batch of [rows, depth] x [depth, columns] products.
typedef struct tap_product {
    tap_shape batch;
    size_t rows;
    size_t columns;
    size_t depth;
    tap_matrices a;
    tap_matrices b;
    tap_shape result;
} tap_product;

// Follows NumPy's matmul for vectors and batches. Transposing a vector changes nothing.
TAP_MUST_USE tap_status tap_product_resolve(const tap_tensor *a, const tap_tensor *b,
                                            const tap_gemm_params *params, tap_product *product);
// The offset of the matrix that one product of the batch reads.
int64_t tap_matrix_offset(const tap_product *product, const tap_matrices *operand, size_t index);

// For a FusedMatMul, whose parameters start with Gemm's: whether it needs any others.
bool tap_transposes_batches(const tap_node *node);

// The FLOPs of a product with operands and a result of these shapes. Either operand's matrices may
// be transposed.
double tap_matmul_shape_flops(const tap_shape *a, const tap_shape *b, const tap_shape *result);
// The same for any node with the operands in inputs 0 and 1 and the result in output 0. It reads no
// parameters.
double tap_matmul_flops(const tap_node *node);

double tap_dot(const double *a, const double *b, size_t count);
// Adds `factor * x` to `sums`.
void tap_add_scaled(double *sums, double factor, const double *x, size_t count);

#endif
