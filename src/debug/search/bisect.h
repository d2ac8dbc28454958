// Searches for faults that taps cannot show, with one build for each halving.

#ifndef TAP_DEBUG_SEARCH_BISECT_H
#define TAP_DEBUG_SEARCH_BISECT_H

#include "debug/search/trial.h"

// For a trial that breaks down: the node that is the first to make it do so when all later ones are
// on the CPU. NULL if it breaks down even with every node there.
TAP_MUST_USE tap_status tap_find_breaking_node(const tap_debug_context *context,
                                               const tap_trial *trial, const tap_source **node);

// For a trial whose error falls to `cured` or less when all of `taps` are tapped: a tensor whose
// tap does that. Its name is in the context's arena; it is NULL if there is none.
TAP_MUST_USE tap_status tap_find_curing_tap(const tap_debug_context *context,
                                            const tap_trial *trial, const tap_trace *taps,
                                            double cured, const char **name);

#endif
