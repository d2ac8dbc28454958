// A cutout as a model of its own: what it should give, and what the target gives.

#ifndef TAP_DEBUG_REPRODUCER_SPECIMEN_H
#define TAP_DEBUG_REPRODUCER_SPECIMEN_H

#include "debug/reproducer/cutout.h"

// Start with `cutout` set, and release it even after a failure.
typedef struct tap_specimen {
    const tap_cutout *cutout;
    tap_arena arena;
    tap_bytes file;
    tap_answers right;
    const char *breakdown; // of the target, or NULL
    double error;          // of its outputs, if there was none
} tap_specimen;

// Sets `right`, from a run on the reference.
TAP_MUST_USE tap_status tap_specimen_solve(const tap_lab *lab, tap_specimen *specimen);
// Does that, and runs it on the lab's target, without that target's overrides.
TAP_MUST_USE tap_status tap_specimen_try(const tap_lab *lab, tap_specimen *specimen,
                                         size_t *builds);
void tap_specimen_release(tap_specimen *specimen);

#endif
