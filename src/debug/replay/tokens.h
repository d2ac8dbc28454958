// What a target's errors mean for a language model: the tokens that it would choose.

#ifndef TAP_DEBUG_REPLAY_TOKENS_H
#define TAP_DEBUG_REPLAY_TOKENS_H

#include "debug/replay/analysis.h"

// Starts zeroed.
typedef struct tap_token_tally {
    tap_decoder_report report; // but for its layer; it has no output unless the model is a decoder
    const char *first_tensor;  // of that layer, in the context's arena
} tap_token_tally;

// Samples come in order. `outputs` are the target's.
TAP_MUST_USE tap_status tap_tally_tokens(tap_token_tally *tally, const tap_debug_context *context,
                                         const tap_sample_analysis *analysis,
                                         const tap_trace *outputs);

#endif
