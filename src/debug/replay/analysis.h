// The analysis of one sample: four error metrics for every layer.

#ifndef TAP_DEBUG_REPLAY_ANALYSIS_H
#define TAP_DEBUG_REPLAY_ANALYSIS_H

#include "debug/context.h"
#include "debug/replay/metrics.h"

typedef struct tap_layer_metrics {
    const tap_record *record;    // the target's
    const tap_record *reference; // NULL if the host computes no such tensor
    bool is_replayed;
    tap_metrics accumulated; // the target against the reference
    tap_metrics own;         // the target against the exact replay
    tap_metrics expected;    // that replay, rounded, against itself
    tap_metrics rounded;     // a whole rounded run against the reference
    double largest_inside;   // among the tensors that the target fused away before this one
    bool fits;               // the target's type can hold the reference's values
} tap_layer_metrics;

// Starts zeroed.
typedef struct tap_sample_analysis {
    size_t sample;
    tap_outcome outcome; // of a run with taps
    tap_expected_outputs right;
    tap_trace reference;
    tap_layer_metrics *layer_metrics; // one for each of the outcome's taps
    double error;                     // of the outcome's outputs
    double rounded_error;             // of those of the rounded run
    tap_arena arena;
} tap_sample_analysis;

// Fills in an analysis whose `sample` and `outcome` are set.
TAP_MUST_USE tap_status tap_analyze_sample(tap_debug_context *context,
                                           tap_sample_analysis *analysis);
void tap_analysis_release(tap_sample_analysis *analysis);

// Receives a layer's plain result as the host computes it from the target's inputs.
typedef tap_status tap_replay_visitor(void *user, tap_layer_metrics *measured,
                                      const tap_tensor *replayed, const tap_tensor *actual);

// Replays every layer. With `jitters`, each real input is first moved by up to half a step of its
// type, which shows how much a layer amplifies rounding.
TAP_MUST_USE tap_status tap_replay(const tap_debug_context *context, tap_replayer *replayer,
                                   tap_sample_analysis *analysis, bool jitters,
                                   tap_replay_visitor *visit, void *user);

// The metrics of the first tensor of this name, or NULL.
tap_layer_metrics *tap_analysis_find(const tap_sample_analysis *analysis, const char *name);

#endif
