// The report's conclusions, which `debug` and `compare` draw in the same way.

#ifndef TAP_DEBUG_VERDICT_H
#define TAP_DEBUG_VERDICT_H

#include "debug/replay/analysis.h"

// Makes an empty report, and gives the arena that is freed with it.
TAP_MUST_USE tap_status tap_report_create(tap_report **report, tap_arena **arena);
TAP_MUST_USE TAP_PRINTF(3) tap_status
    tap_report_note(const tap_debug_context *context, tap_report *report, const char *format, ...);

// Whether rounding alone accounts for an error in outputs in which no layer has been found at
// fault.
bool tap_is_ordinary(const tap_debug_context *context, const tap_sample_analysis *analysis,
                     double error);

// Whether an error is within the report's bound, once that has been raised for ordinary rounding. A
// bound that the user gave is never raised.
bool tap_excuse_rounding(const tap_debug_context *context, const tap_sample_analysis *analysis,
                         double error, tap_report *report);

// Sets the verdict and its reason from the rest of the report, and puts the worst culprit first.
// `doubt` says why the findings cannot be trusted, or is NULL.
TAP_MUST_USE tap_status tap_conclude(const tap_debug_context *context,
                                     const tap_sample_analysis *worst, const char *doubt,
                                     tap_report *report);

#endif
