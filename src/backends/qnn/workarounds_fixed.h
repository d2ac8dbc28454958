#include "ops/op.h"
enum { TAP_RESCALE_BIAS, TAP_TANH_IN_FLOATS };
static inline bool tap_needs_fixed_workaround(const tap_options *options, int which,
                                              const tap_node *node) {
    return !options->no_workarounds &&
           (which == TAP_RESCALE_BIAS ||
            (node->op == &tap_op_tanh && tap_input(node, 0)->storage.dtype == TAP_UINT16));
}
