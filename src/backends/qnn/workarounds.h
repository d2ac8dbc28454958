// What HTP accepts and then gets wrong, for reasons that are visible in the graph. Each entry has a
// test in tests/e2e/test_workarounds.py that shows the fault with workarounds off.

#ifndef TAP_BACKENDS_QNN_WORKAROUNDS_H
#define TAP_BACKENDS_QNN_WORKAROUNDS_H

#include "ops/op.h"

typedef enum tap_workaround {
    TAP_AVOID_WIDE_PADDING,
    TAP_PAD_UNEVEN_POOL,
    TAP_PAD_AVERAGE,
    TAP_REFILL_AFTER_CUT,
    TAP_GATHER_IMAGE_BORDERS,
    TAP_WRAP_INDICES,
    TAP_GUARD_INDICES,
    TAP_GATHER_SINGLY,
    TAP_GATHER_NEAREST,
    TAP_SEPARATE_GATES,
    TAP_WORKAROUND_COUNT,
} tap_workaround;

// For a lowering that can emit an equivalent: whether it should.
bool tap_needs_workaround(const tap_options *options, tap_workaround which, const tap_node *node);
// Why the node should stay off the NPU, or NULL.
const char *tap_workaround_fallback(const tap_options *options, const tap_node *node);

#endif
