// The debug context: the model, samples, options and replayers that every step of one debug run
// shares.

#ifndef TAP_DEBUG_CONTEXT_H
#define TAP_DEBUG_CONTEXT_H

#include "debug/replay/replayer.h"
#include "debug/target/target.h"

// Start with the first five members set. It must not move, and must be closed even after a failure.
typedef struct tap_debug_context {
    const tap_model *model;
    tap_samples *samples;
    tap_options options; // the target's
    tap_debug_options settings;
    tap_arena *arena; // the report's

    tap_graph_index graph_index;
    tap_replayer *reference; // plain evaluation
    tap_replayer *baseline;  // gives the outputs that trials are held to; not owned
    // These are set by tap_debug_context_adapt.
    tap_replayer *exact;     // quick unless that would use the kernels under suspicion
    tap_replayer *rounded;   // the same, with products rounded as the target's are
    tap_arena rounded_arena; // holds its graph
    bool rounds_activations; // of some of those products, to 8 bits
    double bound;            // on the outputs' error
    double threshold;        // above which a layer's own error is not mere rounding
} tap_debug_context;

// Fills in the defaults. `given` may be NULL.
TAP_MUST_USE tap_status tap_read_debug_options(const tap_debug_options *given,
                                               tap_debug_options *settings);

TAP_MUST_USE tap_status tap_debug_context_open(tap_debug_context *context);
// Sets the bounds and opens the replayers for a target, given one run of it with taps. Later calls
// change nothing.
TAP_MUST_USE tap_status tap_debug_context_adapt(tap_debug_context *context,
                                                const tap_outcome *outcome);
void tap_debug_context_close(tap_debug_context *context);

// Tells the user what is under way.
TAP_PRINTF(2) void tap_debug_announce(const tap_debug_context *context, const char *format, ...);

#endif
