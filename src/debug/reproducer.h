// Makes a case with the fewest nodes that still fail on the target.

#ifndef TAP_DEBUG_REPRODUCER_H
#define TAP_DEBUG_REPRODUCER_H

#include "debug/suspects.h"

// Sets the report's reproducer, in the lab's arena, and counts its builds among the searches'.
TAP_MUST_USE tap_status tap_make_reproducer(const tap_lab *lab, tap_survey *survey,
                                            const tap_suspect *suspect, tap_report *report);

#endif
