// Finds the faults behind bad outputs, and the fewest overrides that a real rerun shows to cure
// them.

#ifndef TAP_DEBUG_HUNT_H
#define TAP_DEBUG_HUNT_H

#include "debug/trial.h"

typedef struct tap_fault {
    tap_culprit culprit;
    tap_overrides remedy;
    tap_overrides rescaling; // to try in its place; may be empty
    size_t depth;            // how far before the culprit the remedy reaches
} tap_fault;

// Start with `lab` and `report` set.
typedef struct tap_hunt {
    tap_lab *lab;
    tap_report *report;
    tap_fault *faults;
    size_t fault_count;
    const char **hidden; // tensors whose taps would hide a fault
    size_t hidden_count;
    bool is_restored;  // the latest survey showed nothing but rounding
    const char *doubt; // see tap_conclude
} tap_hunt;

// The remedies of every fault but the one at `left_out`, in the lab's arena.
TAP_MUST_USE tap_status tap_hunt_overrides(const tap_hunt *hunt, size_t left_out,
                                           tap_overrides *overrides);
// Adds the fault that makes the target break down on this sample, or sets `doubt`.
TAP_MUST_USE tap_status tap_hunt_breakdown(tap_hunt *hunt, size_t sample, const char *breakdown);
// Goes on from the worst sample's survey, whose error without taps is `error`, until the outputs
// are restored or nothing is left to try. Sets the report's culprits and fix.
TAP_MUST_USE tap_status tap_hunt_faults(tap_hunt *hunt, tap_survey *survey, double error);

#endif
