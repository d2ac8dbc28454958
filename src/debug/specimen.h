// A cutout as a model of its own: what it should give, what the target gives, and its case folder.

#ifndef TAP_DEBUG_SPECIMEN_H
#define TAP_DEBUG_SPECIMEN_H

#include "debug/cutout.h"

// Start with `cutout` set, and release it even after a failure.
typedef struct tap_specimen {
    const tap_cutout *cutout;
    tap_arena arena;
    tap_bytes file;
    tap_answers right;
    const char *breakdown; // of the target, or NULL
    double error;          // of its outputs, if there was none
} tap_specimen;

// Runs it on the reference and on the lab's target, without that target's overrides.
TAP_MUST_USE tap_status tap_specimen_try(const tap_lab *lab, tap_specimen *specimen,
                                         size_t *builds);
// Makes it the report's reproducer. `max_error` is a bound that the target missed.
TAP_MUST_USE tap_status tap_specimen_publish(const tap_lab *lab, const tap_specimen *specimen,
                                             double max_error, tap_report *report);
void tap_specimen_release(tap_specimen *specimen);

#endif
