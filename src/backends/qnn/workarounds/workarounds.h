// What HTP accepts and then gets wrong, for reasons that are visible in the graph. Each entry has a
// test in tests/e2e/test_workarounds.py that shows the fault with workarounds off.

#ifndef TAP_BACKENDS_QNN_WORKAROUNDS_WORKAROUNDS_H
#define TAP_BACKENDS_QNN_WORKAROUNDS_WORKAROUNDS_H

#include "backends/qnn/workarounds/list.h"

// For a lowering that can emit an equivalent: whether it should.
bool tap_needs_workaround(const tap_options *options, tap_workaround which, const tap_node *node);
// Why the node should stay off the NPU, or NULL.
const char *tap_workaround_fallback(const tap_options *options, const tap_node *node);

#endif
