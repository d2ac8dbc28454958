// What HTP accepts and then gets wrong, for reasons that are visible in the graph. Each entry has a
// test in tests/e2e/test_workarounds.py that shows the fault with workarounds off.

#ifndef TAP_BACKENDS_QNN_WORKAROUNDS_H
#define TAP_BACKENDS_QNN_WORKAROUNDS_H

#include "ops/op.h"

// A CumSum by matrix needs a constant of this size squared.
enum { TAP_LONGEST_SUM_BY_MATRIX = 2048 };

typedef enum tap_workaround {
    TAP_AVOID_WIDE_PADDING,
    TAP_PAD_UNEVEN_POOL,
    TAP_PAD_AVERAGE,
    TAP_AVERAGE_BY_CONV,
    TAP_REFILL_AFTER_CUT,
    TAP_GATHER_IMAGE_BORDERS,
    TAP_WRAP_INDICES,
    TAP_GUARD_INDICES,
    TAP_GATHER_SINGLY,
    TAP_GATHER_NEAREST,
    TAP_SEPARATE_GATES,
    TAP_CLAMP_EXP,
    TAP_SPELL_OUT_SOFTPLUS,
    TAP_SPELL_OUT_LOG_SOFTMAX,
    TAP_FLATTEN_RMS_NORM,
    TAP_GUARD_LOG,
    TAP_GUARD_POWER,
    TAP_CLAMP_COMPARED,
    TAP_KEEP_INFINITY,
    TAP_TRUNCATE_QUOTIENT,
    TAP_AVOID_WIDE_PRODUCT,
    TAP_AVOID_INTEGER_SUM,
    TAP_SUM_BY_MATRIX,
    TAP_AVOID_LONG_CUM_SUM,
    TAP_AVOID_TRANSPOSED_VOLUME,
    TAP_AVOID_OUTPUT_PADDING,
    TAP_RESCALE_BIAS,
    TAP_TANH_IN_FLOATS,
    TAP_ENCODE_HARD_SIGMOID,
    TAP_ENCODE_SOFTMAX,
    TAP_SOFTMAX_IN_FLOATS,
    TAP_GATHER_QUANTIZED_PAD,
    TAP_WORKAROUND_COUNT,
} tap_workaround;

// Whether a value is a constant of one element, which is minus infinity.
bool tap_is_minus_infinity(const tap_value *value);

// For a lowering that can emit an equivalent: whether it should.
bool tap_needs_workaround(const tap_options *options, tap_workaround which, const tap_node *node);
// Why the node should stay off the NPU, or NULL.
const char *tap_workaround_fallback(const tap_options *options, const tap_node *node);

#endif
