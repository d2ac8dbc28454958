// Proposes the nodes to move to the CPU for one fault.

#ifndef TAP_DEBUG_SEARCH_CANDIDATE_FIX_H
#define TAP_DEBUG_SEARCH_CANDIDATE_FIX_H

#include "debug/diagnosis/suspects.h"
#include "debug/search/trial.h"

// Adds to `overrides`, in the context's arena, the suspect's layer and those up to `depth` layers
// before it; and then each reader of a result that the target's type could not hold.
TAP_MUST_USE tap_status tap_propose_fix(const tap_debug_context *context,
                                        tap_sample_analysis *analysis, const tap_suspect *suspect,
                                        size_t depth, tap_overrides *overrides);

// Whether the overrides move this node, which may be NULL.
bool tap_moves_node(tap_overrides overrides, const tap_source *node);
bool tap_moves_name(tap_overrides overrides, const char *name);
// Adds a move unless it is there.
TAP_MUST_USE tap_status tap_move_node(const tap_debug_context *context, const tap_source *node,
                                      tap_overrides *overrides);

#endif
