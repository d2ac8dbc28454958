// Quantisations that the kernels can apply: 8-bit codes, with one scale for the whole tensor.

#ifndef TAP_BACKENDS_CPU_QUANT_PARAMS_H
#define TAP_BACKENDS_CPU_QUANT_PARAMS_H

#include "kernels/kernels.h"
#include "ops/quantized/linear.h"

static inline bool tap_is_byte_code(tap_dtype dtype) {
    return dtype == TAP_INT8 || dtype == TAP_UINT8;
}

// Whether the node is a QuantizeLinear or DequantizeLinear between float32 and such codes.
bool tap_has_quant_params(const tap_node *node);
// Of such a node, once its scale and zero point have data.
tap_quant_params tap_quant_params_of(const tap_node *node);

#endif
