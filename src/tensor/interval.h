// Closed intervals of real numbers, whose ends may be infinite.

#ifndef TAP_TENSOR_INTERVAL_H
#define TAP_TENSOR_INTERVAL_H

#include <math.h>

#include "tensor/tensor.h"

typedef struct tap_interval {
    double low;
    double high;
} tap_interval;

#define TAP_EVERY_NUMBER ((tap_interval){-INFINITY, INFINITY})
#define TAP_NO_NUMBER ((tap_interval){INFINITY, -INFINITY})

static inline tap_interval tap_interval_around_zero(double reach) {
    return (tap_interval){-reach, reach};
}

static inline tap_interval tap_interval_hull(tap_interval a, tap_interval b) {
    return (tap_interval){fmin(a.low, b.low), fmax(a.high, b.high)};
}

static inline tap_interval tap_interval_common(tap_interval a, tap_interval b) {
    return (tap_interval){fmax(a.low, b.low), fmin(a.high, b.high)};
}

static inline bool tap_interval_holds(tap_interval outer, tap_interval inner) {
    return inner.low >= outer.low && inner.high <= outer.high;
}

// The largest magnitude in the interval, or 0 if it is empty.
static inline double tap_interval_peak(tap_interval a) {
    return fmax(fmax(-a.low, a.high), 0);
}

// What a tensor's stored elements are.
typedef struct tap_contents {
    tap_interval finite; // the hull of those that are finite
    bool has_nan;
    bool has_plus_infinity;
    bool has_minus_infinity;
} tap_contents;

// The tensor may have any layout or strides. An encoding is not applied.
tap_contents tap_contents_of(const tap_tensor *tensor);

#endif
