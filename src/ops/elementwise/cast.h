// The parameters of Cast and BitCast.

#ifndef TAP_OPS_ELEMENTWISE_CAST_H
#define TAP_OPS_ELEMENTWISE_CAST_H

#include <stdint.h>

typedef struct tap_cast_params {
    int64_t to; // a tap_dtype
    // These bear only on 8-bit floats.
    int64_t saturate;
    int round_mode; // of float8e8m0
} tap_cast_params;

#endif
