// DequantizePacked: the bytes of a GGUF tensor, as floats.

#ifndef TAP_OPS_QUANTIZED_DEQUANTIZE_PACKED_H
#define TAP_OPS_QUANTIZED_DEQUANTIZE_PACKED_H

#include "ops/op.h"

typedef struct tap_packed_params {
    const char *format;
    tap_ints shape;
    int64_t output_dtype;
} tap_packed_params;

#endif
