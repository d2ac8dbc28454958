// A specimen as the files of a case folder.

#ifndef TAP_DEBUG_REPRODUCER_CASE_FILES_H
#define TAP_DEBUG_REPRODUCER_CASE_FILES_H

#include "debug/reproducer/specimen.h"

// Makes them the report's reproducer. `max_error` is a bound that the target missed.
TAP_MUST_USE tap_status tap_specimen_publish(const tap_lab *lab, const tap_specimen *specimen,
                                             double max_error, tap_report *report);

#endif
