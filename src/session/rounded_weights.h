// Gives a graph the weights that a target really computes with, so that the host can replay it.

#ifndef TAP_SESSION_ROUNDED_WEIGHTS_H
#define TAP_SESSION_ROUNDED_WEIGHTS_H

#include "ops/quantized/weights.h"

typedef struct tap_weight_rounding {
    const tap_weight_scheme *scheme; // may be NULL if `dtype` is TAP_DTYPE_NONE
    tap_dtype dtype;                 // as in tap_options.weights
    // Rounds, in place, float32 weights that the scheme leaves alone. May be NULL.
    void (*narrow)(const tap_tensor *weights);
    bool (*is_on_target)(const void *user, const tap_node *node);
    const void *user;
} tap_weight_rounding;

// Changes the graph and its bodies, which need no shapes but must have their placement constraints.
TAP_MUST_USE tap_status tap_round_graph_weights(tap_graph *graph,
                                                const tap_weight_rounding *rounding);

#endif
