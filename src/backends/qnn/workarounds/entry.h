// The table of workarounds, in four parts. Each part leaves the others' entries empty.

#ifndef TAP_BACKENDS_QNN_WORKAROUNDS_ENTRY_H
#define TAP_BACKENDS_QNN_WORKAROUNDS_ENTRY_H

#include "backends/qnn/workarounds/list.h"

typedef struct tap_workaround_entry {
    bool (*applies)(const tap_node *node);
    bool falls_back; // otherwise the node's lowering emits an equivalent
    const char *reason;
} tap_workaround_entry;

extern const tap_workaround_entry tap_window_workarounds[TAP_WORKAROUND_COUNT];
extern const tap_workaround_entry tap_move_workarounds[TAP_WORKAROUND_COUNT];
extern const tap_workaround_entry tap_number_workarounds[TAP_WORKAROUND_COUNT];
extern const tap_workaround_entry tap_code_workarounds[TAP_WORKAROUND_COUNT];

// The product that is `node`, or that leads to it through a few ops, such as a bias, a scale or a
// change of shape. NULL if there is none, or no `node`.
const tap_node *tap_product_before(const tap_node *node);

static inline bool tap_reads_floats(const tap_node *node) {
    return tap_dtype_is_float(tap_input(node, 0)->dtype);
}

#endif
