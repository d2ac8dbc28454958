// Runs the graph as the user wrote it on the host, in FP32, and lets a hook change each tensor
// before anything reads it.
//
// All the debugger's experiments use it. Putting the target's tensors in place of the
// host's replays every layer from the target's own inputs in one run, fused layers and bodies too.

#ifndef TAP_DEBUG_REPLAY_REPLAYER_H
#define TAP_DEBUG_REPLAY_REPLAYER_H

#include "debug/replay/graph_index.h"
#include "tensortap/tools.h"

// `tensor` may be in any layout. Shape arithmetic and the model's inputs are not offered.
typedef tap_status tap_hook(void *user, const char *name, tap_tensor *tensor);

typedef struct tap_replayer_options {
    bool is_quick; // uses the tuned GEMM and other exact kernels, rather than only plain evaluation
    int threads;
    const tap_graph *graph; // in place of the model's; it must outlive the replayer
    // The user's own, since a widened or rescaled tensor changes what is right.
    const tap_override *overrides;
    size_t override_count;
} tap_replayer_options;

// What a run of the replayer gave. Starts zeroed.
typedef struct tap_expected_outputs {
    tap_trace outputs; // in the model's order
    tap_trace scores;  // see tap_graph_index
} tap_expected_outputs;

typedef struct tap_replayer tap_replayer;

TAP_MUST_USE tap_status tap_replayer_open(const tap_model *model,
                                          const tap_graph_index *graph_index,
                                          const tap_replayer_options *options,
                                          tap_replayer **replayer);
// Accepts NULL.
void tap_replayer_close(tap_replayer *replayer);
// `hook` and `answers` may be NULL. Release the answers even after a failure.
TAP_MUST_USE tap_status tap_replayer_run(tap_replayer *replayer, const tap_sample *sample,
                                         tap_hook *hook, void *user, tap_expected_outputs *answers);
void tap_expected_outputs_release(tap_expected_outputs *answers);

#endif
