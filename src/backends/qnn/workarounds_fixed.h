#include "ops/op.h"
enum {TAP_RESCALE_BIAS, TAP_TANH_IN_FLOATS, TAP_ENCODE_HARD_SIGMOID};
static inline bool tap_needs_fixed_workaround(const tap_options *options, int which, const tap_node *node) {
    return !options->no_workarounds && (which == TAP_RESCALE_BIAS || (node->op == (which == 1 ? &tap_op_tanh : &tap_op_hard_sigmoid) && tap_input(node, 0)->storage.dtype == TAP_UINT16));
}
#include "ops/layers/window.h"
static inline const char *tap_fixed_fallback(const tap_options *options, const tap_node *node) {
    if (options->no_workarounds || node->op != &tap_op_conv_transpose) return NULL;
    const tap_window w = tap_window_of(node);
    if (tap_input(node, 0)->shape.rank == 5) return "3d";
    for (int i = 0; i < 3; i++) if (w.axes[i].pad_after + tap_window_overhang(&w.axes[i]) < 0) return "outpad";
    return NULL;
}
