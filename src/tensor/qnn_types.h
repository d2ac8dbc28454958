// QNN's numbers for element types. The dump format uses them too, so they are not the backend's.

#ifndef TAP_TENSOR_QNN_TYPES_H
#define TAP_TENSOR_QNN_TYPES_H

#include "tensor/dtype.h"

// The high byte is the kind, and the low one spells the width in decimal digits.
static inline uint32_t tap_qnn_data_type(const tap_storage *storage) {
    enum { SIGNED, UNSIGNED, FLOAT, SIGNED_FIXED, UNSIGNED_FIXED, BOOLEAN };
    if (storage->dtype == TAP_BFLOAT16) {
        return 0x0226;
    }
    const bool is_signed = tap_dtype_lowest(storage->dtype) < 0;
    uint32_t kind = is_signed ? SIGNED : UNSIGNED;
    if (tap_dtype_is_float(storage->dtype)) {
        kind = FLOAT;
    } else if (storage->dtype == TAP_BOOL) {
        kind = BOOLEAN;
    } else if (storage->scale != 0) {
        kind = is_signed ? SIGNED_FIXED : UNSIGNED_FIXED;
    }
    const uint32_t bits = (uint32_t)tap_dtype_bits(storage->dtype);
    return kind << 8 | bits / 10 << 4 | bits % 10;
}

// Undoes that, among the plain types or the fixed-point ones. TAP_DTYPE_NONE if it is none of them.
static inline tap_dtype tap_dtype_from_qnn(int64_t number, bool is_fixed_point) {
    for (tap_dtype dtype = TAP_FLOAT32; dtype <= TAP_INT4; dtype++) {
        const tap_storage storage = {dtype, .scale = is_fixed_point ? 1 : 0};
        if (tap_dtype_is_known(dtype) && tap_qnn_data_type(&storage) == number) {
            return dtype;
        }
    }
    return TAP_DTYPE_NONE;
}

#endif
