// Facts about element types.

#ifndef TAP_TENSOR_DTYPE_H
#define TAP_TENSOR_DTYPE_H

#include "base/status.h"

// Whether an ONNX type number is one that tensortap has. Everything below needs such a type.
bool tap_dtype_is_known(int64_t number);
// Fails with the name of an ONNX type that tensortap lacks.
TAP_MUST_USE tap_status tap_dtype_from_onnx(int64_t number, tap_dtype *dtype);

// The type of a name such as "float32", or TAP_DTYPE_NONE.
tap_dtype tap_dtype_named(const char *name);
size_t tap_dtype_bits(tap_dtype dtype);
// The bytes that `count` elements fill.
size_t tap_dtype_bytes(tap_dtype dtype, size_t count);
bool tap_dtype_is_float(tap_dtype dtype);
// Floats of at most 8 bits, which only store numbers: no backend computes in them.
static inline bool tap_dtype_is_small_float(tap_dtype dtype) {
    return tap_dtype_is_float(dtype) && tap_dtype_bits(dtype) <= 8;
}
// The range of a type's finite values.
double tap_dtype_lowest(tap_dtype dtype);
double tap_dtype_highest(tap_dtype dtype);

#endif
