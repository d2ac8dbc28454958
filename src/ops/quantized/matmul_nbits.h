// MatMulNBits: a product with weights of 2, 4 or 8 bits, quantised in blocks along each column.

#ifndef TAP_OPS_QUANTIZED_MATMUL_NBITS_H
#define TAP_OPS_QUANTIZED_MATMUL_NBITS_H

#include "ops/op.h"
#include "quant/nbits.h"

enum { TAP_NBITS_SCALES = 2, TAP_NBITS_ZERO_POINTS, TAP_NBITS_BLOCK_INDICES, TAP_NBITS_BIAS };

// The accuracy level that allows the activations to be rounded to 8 bits.
enum { TAP_NBITS_INT8_ACCURACY = 4 };

// Named as in ONNX Runtime.
typedef struct tap_nbits_params {
    int64_t K;
    int64_t N;
    int64_t bits;
    int64_t block_size;
    int64_t weight_prepacked;
    int64_t accuracy_level;
} tap_nbits_params;

// The weights of an inferred node, with a row for each column of the result. This ignores `g_idx`.
tap_block_matrix tap_nbits_weights(const tap_node *node);

#endif
