// The workarounds, and the limits of HTP that they share with the lowerings.

#ifndef TAP_BACKENDS_QNN_WORKAROUNDS_LIST_H
#define TAP_BACKENDS_QNN_WORKAROUNDS_LIST_H

#include "ops/layers/window.h"
#include "ops/op.h"

// A CumSum by matrix needs a constant of this size squared.
enum { TAP_LONGEST_SUM_BY_MATRIX = 2048 };
// Div gives 0 for a larger divisor.
#define TAP_LARGEST_DIVISOR 16384.0
// TopK and GatherElements count along their axis in 16 bits.
enum { TAP_LONGEST_INDEXED_AXIS = 1 << 16 };

typedef enum tap_workaround {
    TAP_AVOID_WIDE_PADDING,
    TAP_AVOID_SQUARE_FILTER,
    TAP_PAD_UNEVEN_POOL,
    TAP_PAD_AVERAGE,
    TAP_AVERAGE_BY_CONV,
    TAP_GATHER_POOL_TAPS,
    TAP_PAD_BEFORE_CONV,
    TAP_STRIDE_AFTER_CONV,
    TAP_UNPACK_ODD_DEPTH,
    TAP_REFILL_PADDING,
    TAP_GATHER_REPEATS,
    TAP_GATHER_IMAGE_BORDERS,
    TAP_WRAP_INDICES,
    TAP_GUARD_INDICES,
    TAP_GATHER_SINGLY,
    TAP_GATHER_LONG_AXIS,
    TAP_GATHER_NEAREST,
    TAP_SPLIT_LONG_TOP_K,
    TAP_ORDER_TIES,
    TAP_AVOID_MANY_TIES,
    TAP_SEPARATE_FROM_PRODUCT,
    TAP_SEPARATE_FROM_BROADCAST,
    TAP_SEPARATE_OUTER_PRODUCT,
    TAP_REFINE_FUNCTION,
    TAP_SCALE_DIVISOR,
    TAP_CENTRE_SOFTMAX,
    TAP_KEEP_FLOOR,
    TAP_KEEP_TRUNCATION,
    TAP_CLAMP_EXP,
    TAP_SPELL_OUT_SOFTPLUS,
    TAP_SPELL_OUT_LOG_SOFTMAX,
    TAP_FLATTEN_RMS_NORM,
    TAP_GUARD_LOG,
    TAP_GUARD_POWER,
    TAP_CLAMP_COMPARED,
    TAP_KEEP_INFINITY,
    TAP_TRUNCATE_QUOTIENT,
    TAP_AVOID_WIDE_INTEGER,
    TAP_AVOID_HUGE_CONSTANT,
    TAP_AVOID_TINY_CONSTANT,
    TAP_AVOID_ROUNDED_POSITION,
    TAP_AVOID_INTEGER_SUM,
    TAP_SUM_BY_MATRIX,
    TAP_SUM_ALONG_ROWS,
    TAP_AVOID_LONG_CUM_SUM,
    TAP_AVOID_TRANSPOSED_VOLUME,
    TAP_PAD_BEFORE_TRANSPOSED_CONV,
    TAP_AVOID_GROUPED_TRANSPOSE,
    TAP_RESCALE_BIAS,
    TAP_CONV_IN_FLOATS,
    TAP_PRODUCT_IN_FLOATS,
    TAP_POOL_IN_FLOATS,
    TAP_AVOID_WIDE_ENCODING,
    TAP_SPELL_OUT_CLIP,
    TAP_TANH_IN_FLOATS,
    TAP_ENCODE_HARD_SIGMOID,
    TAP_ENCODE_SOFTMAX,
    TAP_SOFTMAX_IN_FLOATS,
    TAP_GATHER_QUANTIZED_PAD,
    TAP_WORKAROUND_COUNT,
} tap_workaround;

// Whether a pool's window is one that HTP slides wrongly along this axis.
bool tap_is_fragile_pool_axis(const tap_window_axis *axis);

// Whether a value is a constant of one element, which is minus infinity.
bool tap_is_minus_infinity(const tap_value *value);

#endif
