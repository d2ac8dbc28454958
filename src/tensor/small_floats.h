// The bits of the 8-bit and 4-bit float types.

#ifndef TAP_TENSOR_SMALL_FLOATS_H
#define TAP_TENSOR_SMALL_FLOATS_H

#include "tensor/dtype.h"

double tap_small_float_value(tap_dtype dtype, unsigned bits);
// Rounds to nearest, ties to even. Past the type's range that gives infinity or else NaN, and in a
// type that has neither, its largest number.
unsigned tap_small_float_bits(tap_dtype dtype, double value);

#endif
