// Runs the graph as the user wrote it on the host, in FP32, and lets a hook change each tensor
// before anything reads it.
//
// That one device does all the debugger's experiments. Putting the target's tensors in place of the
// host's replays every layer from the target's own inputs in one run, fused layers and bodies too.

#ifndef TAP_DEBUG_ORACLE_H
#define TAP_DEBUG_ORACLE_H

#include "debug/anatomy.h"
#include "tensortap/tools.h"

// `tensor` may be in any layout. Shape arithmetic and the model's inputs are not offered.
typedef tap_status tap_hook(void *user, const char *name, tap_tensor *tensor);

typedef struct tap_oracle_options {
    bool is_quick; // uses the tuned GEMM and other exact kernels, rather than only plain evaluation
    int threads;
    const tap_graph *graph; // in place of the model's; it must outlive the oracle
    // The user's own, since a widened or rescaled tensor changes what is right.
    const tap_override *overrides;
    size_t override_count;
} tap_oracle_options;

// What a run of the oracle gave. Starts zeroed.
typedef struct tap_answers {
    tap_trace outputs; // in the model's order
    tap_trace scores;  // see tap_anatomy
} tap_answers;

typedef struct tap_oracle tap_oracle;

TAP_MUST_USE tap_status tap_oracle_open(const tap_model *model, const tap_anatomy *anatomy,
                                        const tap_oracle_options *options, tap_oracle **oracle);
// Accepts NULL.
void tap_oracle_close(tap_oracle *oracle);
// `hook` and `answers` may be NULL. Release the answers even after a failure.
TAP_MUST_USE tap_status tap_oracle_run(tap_oracle *oracle, const tap_sample *sample, tap_hook *hook,
                                       void *user, tap_answers *answers);
void tap_answers_release(tap_answers *answers);

#endif
