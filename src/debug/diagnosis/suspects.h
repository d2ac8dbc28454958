// Picks out the layers that could explain a bad output, and measures what each does to it.

#ifndef TAP_DEBUG_DIAGNOSIS_SUSPECTS_H
#define TAP_DEBUG_DIAGNOSIS_SUSPECTS_H

#include "debug/replay/analysis.h"

typedef enum tap_sign {
    TAP_SIGN_OWN_ERROR, // it differs from its replay
    TAP_SIGN_ROUNDING,  // it does only if the replay rounds no product's operands
    TAP_SIGN_AMPLIFIES, // it matches its replay, but turns a small error into a large one
} tap_sign;

typedef struct tap_suspect {
    tap_layer_metrics *measured;
    tap_layer_nodes layer_nodes;
    tap_sign sign;
    tap_tensor actual;     // plain, as is the next
    tap_tensor right;      // the replay or, for a layer that amplifies, the reference
    double effect;         // the outputs' error if this were the only layer at fault
    bool has_sound_inputs; // otherwise its error may be only a consequence
} tap_suspect;

typedef struct tap_suspects {
    tap_suspect *at; // in the order in which they ran
    size_t count;
} tap_suspects;

// Whether a layer's own error is more than its number format explains.
bool tap_is_anomalous(const tap_debug_context *context, const tap_layer_metrics *measured,
                      const tap_metrics *own);

// Gives the suspects that matter to outputs whose error is `error`; with `stops_at_first`, only the
// earliest. They live in the analysis's arena.
TAP_MUST_USE tap_status tap_find_suspects(const tap_debug_context *context,
                                          tap_sample_analysis *analysis, double error,
                                          bool stops_at_first, tap_suspects *suspects);

#endif
