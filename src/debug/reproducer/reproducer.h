// Makes a case with the fewest nodes that still fail on the target.

#ifndef TAP_DEBUG_REPRODUCER_REPRODUCER_H
#define TAP_DEBUG_REPRODUCER_REPRODUCER_H

#include "debug/diagnosis/suspects.h"

// Both set the report's reproducer, in the context's arena, or add a note that says why there is
// none. Their builds count among the searches'. They read from the context's samples.

TAP_MUST_USE tap_status tap_make_reproducer(const tap_debug_context *context,
                                            tap_sample_analysis *analysis,
                                            const tap_suspect *suspect, tap_report *report);
// For a node at which the target breaks down. Its inputs are those that the reference has.
TAP_MUST_USE tap_status tap_make_crash_reproducer(const tap_debug_context *context,
                                                  const tap_source *node, size_t sample,
                                                  tap_report *report);

#endif
