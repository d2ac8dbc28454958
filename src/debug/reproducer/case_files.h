// A candidate as the files of a case folder.

#ifndef TAP_DEBUG_REPRODUCER_CASE_FILES_H
#define TAP_DEBUG_REPRODUCER_CASE_FILES_H

#include "debug/reproducer/candidate.h"

// Makes them the report's reproducer. `max_error` is a bound that the target missed.
TAP_MUST_USE tap_status tap_candidate_publish(const tap_debug_context *context,
                                              const tap_reproducer_candidate *candidate,
                                              double max_error, tap_report *report);

#endif
