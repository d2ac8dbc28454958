// The first tensor at which two dumps of the same inputs diverge.

#ifndef TAP_DEBUG_DUMPS_DIVERGENCE_H
#define TAP_DEBUG_DUMPS_DIVERGENCE_H

#include "debug/replay/analysis.h"

// Gathered a sample at a time. Starts zeroed.
typedef struct tap_divergence {
    tap_arena arena;
    tap_map differing; // the names of the tensors that differ by more than rounding
    size_t compared;
    bool differs_at_all;
    double distance; // between the outputs, in the sample where that is largest
    double bound;
    // These are of that sample. `tensor` is the first that differs by more than rounding, or NULL.
    const char *tensor;
    size_t sample;
    double difference;
    double own[2];
    size_t wrong;         // the dump that is further from its replay there
    bool is_faulty_there; // otherwise the difference has only built up
} tap_divergence;

// Refuses dumps that hold different inputs.
TAP_MUST_USE tap_status tap_divergence_add(tap_divergence *divergence,
                                           const tap_debug_context *const contexts[2],
                                           tap_sample_analysis *const analyses[2]);

#endif
