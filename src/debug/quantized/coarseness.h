// In fixed point a sound target often lands on the next code. Where a tensor's steps are coarse,
// that alone takes the outputs far from the host's, although no layer differs from its replay.

#ifndef TAP_DEBUG_QUANTIZED_COARSENESS_H
#define TAP_DEBUG_QUANTIZED_COARSENESS_H

#include "debug/search/trial.h"

// Looks for the fewest such tensors whose widening brings the target and the host together. Sets
// the report's culprits and fix if it finds any that help.
TAP_MUST_USE tap_status tap_blame_coarse_tensors(tap_debug_context *context, tap_report *report);

#endif
