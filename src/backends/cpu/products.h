// Which nodes this backend runs as matrix products.

#ifndef TAP_BACKENDS_CPU_PRODUCTS_H
#define TAP_BACKENDS_CPU_PRODUCTS_H

#include "backends/cpu/integer_ops.h"
#include "ops/quantized/quantization.h"

// If a routine for products can run the node, its op or, with an epilogue, that of its main node.
// Otherwise NULL.
const tap_op *tap_product_op(const tap_node *node);
// Whether the node is a Gemm or FusedMatMul that such a routine can run only once its alpha and its
// third input have become an epilogue.
bool tap_is_scaled_product(const tap_node *node);
// Whether a product may run with its activations rounded to 8 bits, in blocks along their rows. It
// then does if the session fuses. Only constants need shapes.
bool tap_may_round_activations(const tap_node *node);

#endif
