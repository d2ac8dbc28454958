// TiledMatMul: a product with weights that are already laid out for the kernels.

#ifndef TAP_OPS_LAYERS_TILED_MATMUL_H
#define TAP_OPS_LAYERS_TILED_MATMUL_H

#include "ops/op.h"
#include "quant/tiled.h"

// The weights of an inferred node, without data. They have a row for each column of the result.
tap_matrix tap_tiled_matrix(const tap_node *node);

#endif
