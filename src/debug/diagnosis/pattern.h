// What the error in a tensor looks like. Each measure is the share of the error's energy that one
// account of it explains, from 0 to 1.

#ifndef TAP_DEBUG_DIAGNOSIS_PATTERN_H
#define TAP_DEBUG_DIAGNOSIS_PATTERN_H

#include "tensor/tensor.h"

typedef struct tap_pattern {
    size_t count;
    size_t wrong;      // elements off by well more than rounding
    size_t worst;      // the index of the one that is off the most
    size_t not_finite; // that should be finite

    double out_of_range; // in elements that the storage cannot hold
    double blown_up; // in elements at the end of that range, if they should be among the largest
    double flushed;  // in elements that are zero and should not be
    double clipped;  // by clamping the right values to the actual ones' range
    double low;
    double high;
    size_t clipped_count;
    double affine; // by one gain and shift
    double gain;
    double shift;
    double affine_by_channel;
    bool is_dead;      // every channel holds one number, and should not
    bool is_reordered; // the wrong elements hold one another's values
    bool is_coarse;    // rightly ordered, but on far fewer levels
} tap_pattern;

// The axis that holds a tensor's channels, as far as its rank and layout tell.
int tap_channel_axis(const tap_tensor *stored);

// `actual` and `right` are plain and have one shape. `stored` is the target's own form, and
// `rounding` the RMS error that that explains.
TAP_MUST_USE tap_status tap_find_pattern(const tap_tensor *actual, const tap_tensor *right,
                                         const tap_tensor *stored, double rounding,
                                         tap_arena *arena, tap_pattern *pattern);

#endif
