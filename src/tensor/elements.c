#include "tensor/elements.h"

#include <string.h>

#include "base/half.h"
#include "base/numbers.h"
#include "tensor/small_floats.h"

// These expand inside a function that has `run`, `count` and `values`. `element` is the stored
// form of one element.
#define LOAD(type, widened)                                                                        \
    for (size_t i = 0; i < count; i++) {                                                           \
        type element;                                                                              \
        memcpy(&element, address(run, i, sizeof element), sizeof element);                         \
        values[i] = (widened);                                                                     \
    }

#define STORE(type, narrowed)                                                                      \
    for (size_t i = 0; i < count; i++) {                                                           \
        const type element = (type)(narrowed);                                                     \
        memcpy(address(run, i, sizeof element), &element, sizeof element);                         \
    }

static inline char *address(tap_run run, size_t i, size_t size) {
    return (char *)run.data + (run.offset + (int64_t)i * run.stride) * (int64_t)size;
}

static void load_nibbles(tap_run run, size_t count, int64_t *values) {
    const int sign = run.dtype == TAP_INT4 ? 8 : 0;
    for (size_t i = 0; i < count; i++) {
        const int64_t at = tap_run_advance(run, i).offset;
        const int nibble = ((const uint8_t *)run.data)[at / 2] >> (at % 2 * 4) & 0xF;
        values[i] = (nibble ^ sign) - sign;
    }
}

static void store_nibbles(tap_run run, size_t count, const int64_t *values) {
    for (size_t i = 0; i < count; i++) {
        const int64_t at = tap_run_advance(run, i).offset;
        const int shift = (int)(at % 2 * 4);
        uint8_t *byte = (uint8_t *)run.data + at / 2;
        *byte = (uint8_t)((*byte & (0xF0 >> shift)) | (values[i] & 0xF) << shift);
    }
}

static void load_small_floats(tap_run run, size_t count, double *values) {
    for (size_t i = 0; i < count; i++) {
        int64_t bits = 0;
        if (run.dtype == TAP_FLOAT4E2M1) {
            load_nibbles(tap_run_advance(run, i), 1, &bits);
        } else {
            bits = *(const uint8_t *)address(run, i, 1);
        }
        values[i] = tap_small_float_value(run.dtype, (unsigned)bits);
    }
}

static void store_small_floats(tap_run run, size_t count, const double *values) {
    for (size_t i = 0; i < count; i++) {
        const int64_t bits = tap_small_float_bits(run.dtype, values[i]);
        if (run.dtype == TAP_FLOAT4E2M1) {
            store_nibbles(tap_run_advance(run, i), 1, &bits);
        } else {
            *(uint8_t *)address(run, i, 1) = (uint8_t)bits;
        }
    }
}

static void load_floats(tap_run run, size_t count, double *values) {
    switch (run.dtype) {
    case TAP_FLOAT32:
        LOAD(float, element)
        break;
    case TAP_FLOAT16:
        LOAD(uint16_t, tap_half_to_float(element))
        break;
    case TAP_BFLOAT16:
        LOAD(uint16_t, tap_bfloat_to_float(element))
        break;
    case TAP_FLOAT64:
        LOAD(double, element)
        break;
    default:
        load_small_floats(run, count, values);
    }
}

static void store_floats(tap_run run, size_t count, const double *values) {
    switch (run.dtype) {
    case TAP_FLOAT32:
        STORE(float, values[i])
        break;
    case TAP_FLOAT16:
        STORE(uint16_t, tap_half_from_real(values[i]))
        break;
    case TAP_BFLOAT16:
        STORE(uint16_t, tap_bfloat_from_real(values[i]))
        break;
    case TAP_FLOAT64:
        STORE(double, values[i])
        break;
    default:
        store_small_floats(run, count, values);
    }
}

static void load_integers(tap_run run, size_t count, int64_t *values) {
    switch (run.dtype) {
    case TAP_BOOL:
        LOAD(uint8_t, element != 0)
        break;
    case TAP_UINT4:
    case TAP_INT4:
        load_nibbles(run, count, values);
        break;
    case TAP_UINT8:
        LOAD(uint8_t, element)
        break;
    case TAP_INT8:
        LOAD(int8_t, (int64_t)element)
        break;
    case TAP_UINT16:
        LOAD(uint16_t, element)
        break;
    case TAP_INT16:
        LOAD(int16_t, element)
        break;
    case TAP_UINT32:
        LOAD(uint32_t, element)
        break;
    case TAP_INT32:
        LOAD(int32_t, element)
        break;
    default:
        LOAD(int64_t, element)
    }
}

static void store_integers(tap_run run, size_t count, const int64_t *values) {
    switch (tap_dtype_bits(run.dtype)) {
    case 4:
        store_nibbles(run, count, values);
        break;
    case 8:
        STORE(uint8_t, run.dtype == TAP_BOOL ? values[i] != 0 : values[i])
        break;
    case 16:
        STORE(uint16_t, values[i])
        break;
    case 32:
        STORE(uint32_t, values[i])
        break;
    default:
        STORE(int64_t, values[i])
    }
}

// C leaves this conversion undefined out of range, so it saturates here, and NaN gives 0.
static int64_t truncate_real(double value, tap_dtype dtype) {
    if (dtype == TAP_BOOL) {
        return value != 0;
    }
    // ONNX leaves it undefined too. For 4-bit types its reference evaluator gives 0.
    if (dtype == TAP_INT4 || dtype == TAP_UINT4) {
        const bool fits =
            value > tap_dtype_lowest(dtype) - 1 && value < tap_dtype_highest(dtype) + 1;
        return fits ? (int64_t)value : 0;
    }
    if (value >= 0x1p63) {
        if (dtype != TAP_UINT64) {
            return INT64_MAX;
        }
        return (int64_t)(value < 0x1p64 ? (uint64_t)value : UINT64_MAX);
    }
    if (value <= -0x1p63) {
        return INT64_MIN;
    }
    return isnan(value) ? 0 : (int64_t)value;
}

void tap_load_doubles(tap_run run, size_t count, double *values) {
    if (tap_dtype_is_float(run.dtype)) {
        load_floats(run, count, values);
        return;
    }
    for (size_t done = 0; done < count; done += TAP_CHUNK) {
        const size_t length = tap_min_size(TAP_CHUNK, count - done);
        int64_t ints[TAP_CHUNK];
        load_integers(tap_run_advance(run, done), length, ints);
        for (size_t i = 0; i < length; i++) {
            values[done + i] =
                run.dtype == TAP_UINT64 ? (double)(uint64_t)ints[i] : (double)ints[i];
        }
    }
}

void tap_store_doubles(tap_run run, size_t count, const double *values) {
    if (tap_dtype_is_float(run.dtype)) {
        store_floats(run, count, values);
        return;
    }
    for (size_t done = 0; done < count; done += TAP_CHUNK) {
        const size_t length = tap_min_size(TAP_CHUNK, count - done);
        int64_t ints[TAP_CHUNK];
        for (size_t i = 0; i < length; i++) {
            ints[i] = truncate_real(values[done + i], run.dtype);
        }
        store_integers(tap_run_advance(run, done), length, ints);
    }
}

void tap_load_ints(tap_run run, size_t count, int64_t *values) {
    if (!tap_dtype_is_float(run.dtype)) {
        load_integers(run, count, values);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        double value = 0;
        load_floats(tap_run_advance(run, i), 1, &value);
        values[i] = truncate_real(value, TAP_INT64);
    }
}

void tap_store_ints(tap_run run, size_t count, const int64_t *values) {
    if (!tap_dtype_is_float(run.dtype)) {
        store_integers(run, count, values);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        const double value = (double)values[i];
        store_floats(tap_run_advance(run, i), 1, &value);
    }
}

// Inlined with a constant size, so that each memcpy is one move.
static inline void move_elements(tap_run source, tap_run target, size_t count, size_t size) {
    for (size_t i = 0; i < count; i++) {
        memcpy(address(target, i, size), address(source, i, size), size);
    }
}

static void move(tap_run source, tap_run target, size_t count) {
    const size_t size = tap_dtype_bits(source.dtype) / 8;
    if (source.stride == 1 && target.stride == 1) {
        memcpy(address(target, 0, size), address(source, 0, size), count * size);
    } else if (size == 1) {
        move_elements(source, target, count, 1);
    } else if (size == 2) {
        move_elements(source, target, count, 2);
    } else if (size == 4) {
        move_elements(source, target, count, 4);
    } else {
        move_elements(source, target, count, 8);
    }
}

void tap_copy_run(tap_run source, tap_run target, size_t count) {
    if (count && source.dtype == target.dtype && tap_dtype_bits(source.dtype) >= 8) {
        move(source, target, count);
        return;
    }
    const bool is_real = tap_dtype_is_float(source.dtype) || tap_dtype_is_float(target.dtype);
    for (size_t done = 0; done < count; done += TAP_CHUNK) {
        const size_t length = tap_min_size(TAP_CHUNK, count - done);
        if (is_real) {
            double real_values[TAP_CHUNK];
            tap_load_doubles(tap_run_advance(source, done), length, real_values);
            tap_store_doubles(tap_run_advance(target, done), length, real_values);
        } else {
            int64_t ints[TAP_CHUNK];
            load_integers(tap_run_advance(source, done), length, ints);
            store_integers(tap_run_advance(target, done), length, ints);
        }
    }
}
