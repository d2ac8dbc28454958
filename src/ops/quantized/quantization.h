// Conversions between float values and the integer codes that stand for them:
// real = (code - zero_point) * scale. They round as float32 arithmetic does.

#ifndef TAP_OPS_QUANTIZED_QUANTIZATION_H
#define TAP_OPS_QUANTIZED_QUANTIZATION_H

#include "ops/rules.h"

// Holds copies of the tensors, which may be reshaped to say which codes they apply to.
typedef struct tap_quantization {
    tap_tensor scale;
    tap_tensor zero_point;
    // If 0, both tensors broadcast to the codes. Otherwise they have the shape of the codes, but
    // one element for every `block` along `axis`.
    int64_t block;
    int axis;
    tap_dtype precision; // in which quantising divides
    bool overflows;      // codes that are floats do not saturate
} tap_quantization;

// NULL stands for a scale of 1 or a zero point of 0. A tensor of one element becomes a scalar.
tap_quantization tap_quantization_of(const tap_tensor *scale, const tap_tensor *zero_point);
// Makes a vector broadcast along the axis that has `axes_after` more after it. Other ranks stay.
void tap_align_vector(tap_tensor *tensor, int axes_after);
// Lays scales that are not single along an axis of codes of `rank`, in blocks unless that is 0.
void tap_quantize_along(tap_quantization *q, int axis, int64_t block, int rank);

// The parameters of QuantizeLinear and DequantizeLinear.
typedef struct tap_linear_params {
    int64_t axis;
    int64_t block_size;
    int64_t output_dtype;
    int64_t precision;
    int64_t saturate;
} tap_linear_params;

// The quantisation of an inferred QuantizeLinear or DequantizeLinear.
tap_quantization tap_linear_quantization(const tap_node *node);
// The type of the codes of a QuantizeLinear whose zero point, if it has one, has a known type.
TAP_MUST_USE tap_status tap_quantized_type(const tap_node *node, tap_dtype *dtype);

// In each of these, `real_values` and `codes` have the same shape and both have data.

// Rounds ties to even, and saturates. NaN gives the lowest code.
void tap_quantize(const tap_tensor *real_values, const tap_quantization *q,
                  const tap_tensor *codes);
void tap_dequantize(const tap_tensor *codes, const tap_quantization *q,
                    const tap_tensor *real_values);

// The uint8 quantisation that covers zero and all of `real_values`, as DynamicQuantizeLinear
// chooses it.
void tap_choose_quantization(const tap_tensor *real_values, const tap_tensor *scale,
                             const tap_tensor *zero_point);

#endif
