// Looks for a way round an overflow that leaves the nodes on the target.

#ifndef TAP_DEBUG_SEARCH_RESCALING_H
#define TAP_DEBUG_SEARCH_RESCALING_H

#include "debug/diagnosis/suspects.h"
#include "debug/search/trial.h"

// Gives overrides, in the context's arena, that experiments on the host show to change no result
// and to keep every value in range; or none.
TAP_MUST_USE tap_status tap_propose_rescaling(const tap_debug_context *context,
                                              tap_sample_analysis *analysis,
                                              const tap_suspect *suspect, tap_overrides *overrides);

#endif
