// When the CPU backend is itself wrong, no move to the CPU is a cure. Running the model with fewer
// of that backend's rewrites and kernels then shows which kind is at fault.

#ifndef TAP_DEBUG_SEARCH_CPU_FAULT_H
#define TAP_DEBUG_SEARCH_CPU_FAULT_H

#include "debug/search/trial.h"

// If some flag restores the outputs, sets the report's `cure` and notes what that shows.
TAP_MUST_USE tap_status tap_find_curing_flag(tap_debug_context *context, tap_report *report);

#endif
