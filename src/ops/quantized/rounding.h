// How the option to quantise weights rounds them. The backends and the debugger must agree on it.

#ifndef TAP_OPS_QUANTIZED_ROUNDING_H
#define TAP_OPS_QUANTIZED_ROUNDING_H

#include <math.h>

#include "base/numbers.h"
#include "ops/layers/window.h"

// The weights along a sum that share a scale.
enum { TAP_WEIGHT_BLOCK = 32 };

// The same on HTP, which has blocks only of 4-bit weights, and only whole ones.
static inline size_t tap_npu_block(tap_dtype dtype, size_t depth) {
    return dtype == TAP_INT4 && depth % TAP_WEIGHT_BLOCK == 0 ? TAP_WEIGHT_BLOCK : depth;
}

// With FP16 activations, HTP misreads integer weights whose rows do not fill whole 32-bit words.
static inline bool tap_npu_takes_depth(size_t bits, size_t depth) {
    return depth * bits % 32 == 0;
}

// Of convolutions, HTP rounds only those that are plain matrix products, and not in three
// dimensions.
static inline bool tap_npu_rounds_conv(const tap_node *node) {
    const tap_window_params *params = node->params;
    const tap_shape *weights = &tap_input(node, 1)->shape;
    return params->group == 1 && weights->rank < 5 &&
           tap_shape_span(weights, 2, weights->rank) == 1;
}

// If the scale may be negative, the weight of largest magnitude lands exactly on the lowest
// integer, whatever its sign, so that every level can be used.
static inline float tap_weight_scale(const float *values, size_t count, size_t stride,
                                     tap_dtype dtype, bool may_be_negative) {
    float extreme = 0;
    for (size_t i = 0; i < count; i++) {
        const float value = values[i * stride];
        extreme = fabsf(value) > fabsf(extreme) || isnan(value) ? value : extreme;
    }
    const float lowest = dtype == TAP_INT4 ? -8 : -128;
    return may_be_negative ? extreme / lowest : fabsf(extreme) / (-lowest - 1);
}

static inline int tap_weight_step(float value, float scale, tap_dtype dtype) {
    const int lowest = dtype == TAP_INT4 ? -8 : -128;
    const float exact = value / scale;
    // Adding an offset makes truncation round to nearest. NaN comes from a block of zeros.
    const int level = exact >= (float)lowest - 1 ? (int)(exact - (float)lowest + 0.5F) : -lowest;
    return (int)tap_min(level + lowest, -lowest - 1);
}

#endif
