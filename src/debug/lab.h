// What every step of one investigation shares.

#ifndef TAP_DEBUG_LAB_H
#define TAP_DEBUG_LAB_H

#include "debug/oracle.h"
#include "debug/target/target.h"

// Start with the first five members set. It must not move, and must be closed even after a failure.
typedef struct tap_lab {
    const tap_model *model;
    tap_samples *samples;
    tap_options options; // the target's
    tap_debug_options settings;
    tap_arena *arena; // the report's

    tap_anatomy anatomy;
    tap_oracle *reference; // plain evaluation
    tap_oracle *judge;     // gives the outputs that trials are held to; not owned
    // These are set by tap_lab_calibrate.
    tap_oracle *exact;    // quick unless that would use the kernels under suspicion
    tap_oracle *faithful; // the same, with the weights that the target really got
    tap_arena weights;    // holds those
    double bound;         // on the outputs' error
    double threshold;     // above which a layer's own error is not mere rounding
} tap_lab;

// Fills in the defaults. `given` may be NULL.
TAP_MUST_USE tap_status tap_read_debug_options(const tap_debug_options *given,
                                               tap_debug_options *settings);

TAP_MUST_USE tap_status tap_lab_open(tap_lab *lab);
// Suits the lab to a target, given one run of it with taps. Later calls change nothing.
TAP_MUST_USE tap_status tap_lab_calibrate(tap_lab *lab, const tap_outcome *outcome);
void tap_lab_close(tap_lab *lab);

// Tells the user what is under way.
TAP_PRINTF(2) void tap_lab_announce(const tap_lab *lab, const char *format, ...);

#endif
