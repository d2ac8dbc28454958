#include "tensor/dtype.h"

#include <float.h>
#include <string.h>

#include "base/numbers.h"

static const struct {
    const char *name;
    uint8_t bits; // 0 for a type that ONNX has and tensortap lacks
    bool is_float;
    double lowest;
    double highest;
} types[] = {
    [TAP_DTYPE_NONE] = {.name = "undefined"},
    [TAP_FLOAT32] = {"float32", 32, true, -FLT_MAX, FLT_MAX},
    [TAP_UINT8] = {"uint8", 8, false, 0, UINT8_MAX},
    [TAP_INT8] = {"int8", 8, false, INT8_MIN, INT8_MAX},
    [TAP_UINT16] = {"uint16", 16, false, 0, UINT16_MAX},
    [TAP_INT16] = {"int16", 16, false, INT16_MIN, INT16_MAX},
    [TAP_INT32] = {"int32", 32, false, INT32_MIN, INT32_MAX},
    [TAP_INT64] = {"int64", 64, false, -0x1p63, 0x1p63},
    [8] = {.name = "string"},
    [TAP_BOOL] = {"bool", 8, false, 0, 1},
    [TAP_FLOAT16] = {"float16", 16, true, -65504, 65504},
    [TAP_FLOAT64] = {"float64", 64, true, -DBL_MAX, DBL_MAX},
    [TAP_UINT32] = {"uint32", 32, false, 0, UINT32_MAX},
    [TAP_UINT64] = {"uint64", 64, false, 0, 0x1p64},
    [14] = {.name = "complex64"},
    [15] = {.name = "complex128"},
    [TAP_BFLOAT16] = {"bfloat16", 16, true, -0x1.fep127, 0x1.fep127},
    [TAP_FLOAT8E4M3FN] = {"float8e4m3fn", 8, true, -448, 448},
    [TAP_FLOAT8E4M3FNUZ] = {"float8e4m3fnuz", 8, true, -240, 240},
    [TAP_FLOAT8E5M2] = {"float8e5m2", 8, true, -57344, 57344},
    [TAP_FLOAT8E5M2FNUZ] = {"float8e5m2fnuz", 8, true, -57344, 57344},
    [TAP_UINT4] = {"uint4", 4, false, 0, 15},
    [TAP_INT4] = {"int4", 4, false, -8, 7},
    [TAP_FLOAT4E2M1] = {"float4e2m1", 4, true, -6, 6},
    [TAP_FLOAT8E8M0] = {"float8e8m0", 8, true, 0x1p-127, 0x1p127},
    [25] = {.name = "uint2"},
    [26] = {.name = "int2"},
    [27] = {.name = "float6e2m3"},
    [28] = {.name = "float6e3m2"},
};

static bool is_listed(int64_t number) {
    return number >= 0 && number < (int64_t)TAP_COUNT_OF(types);
}

bool tap_dtype_is_known(int64_t number) {
    return is_listed(number) && types[number].bits != 0;
}

tap_status tap_dtype_from_onnx(int64_t number, tap_dtype *dtype) {
    if (!tap_dtype_is_known(number)) {
        return tap_fail(
            TAP_UNSUPPORTED,
            "element type %s (%lld) is not supported; use a float, integer or bool type",
            is_listed(number) ? types[number].name : "unknown", (long long)number);
    }
    *dtype = (tap_dtype)number;
    return NULL;
}

const char *tap_dtype_name(tap_dtype dtype) {
    return is_listed(dtype) ? types[dtype].name : "unknown";
}

tap_dtype tap_dtype_named(const char *name) {
    for (tap_dtype dtype = TAP_FLOAT32; is_listed(dtype); dtype++) {
        if (tap_dtype_is_known(dtype) && strcmp(tap_dtype_name(dtype), name) == 0) {
            return dtype;
        }
    }
    return TAP_DTYPE_NONE;
}

size_t tap_dtype_bits(tap_dtype dtype) {
    return types[dtype].bits;
}

size_t tap_dtype_bytes(tap_dtype dtype, size_t count) {
    return (count * types[dtype].bits + 7) / 8;
}

bool tap_dtype_is_float(tap_dtype dtype) {
    return types[dtype].is_float;
}

double tap_dtype_lowest(tap_dtype dtype) {
    return types[dtype].lowest;
}

double tap_dtype_highest(tap_dtype dtype) {
    return types[dtype].highest;
}
