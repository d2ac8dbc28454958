// Error statistics that can be gathered a tensor at a time.

#ifndef TAP_DEBUG_REPLAY_METRICS_H
#define TAP_DEBUG_REPLAY_METRICS_H

#include "tensor/tensor.h"

// Starts zeroed. Only elements that are finite on both sides enter the sums.
typedef struct tap_metrics {
    size_t count;
    double largest_error;
    double largest_expected;
    double error_energy;
    double expected_energy;
    double actual_energy;
    double correlation;
    size_t masked;
    size_t mismatched; // NaN or infinite on one side, and not the same on the other
} tap_metrics;

// Both tensors are plain. If their shapes differ, every element is mismatched. With `skips_masks`,
// an element that is hugely negative on both sides is left out: it would otherwise drown the
// elements that matter.
void tap_metrics_add(tap_metrics *metrics, const tap_tensor *actual, const tap_tensor *expected,
                     bool skips_masks);
void tap_metrics_merge(tap_metrics *metrics, const tap_metrics *more);

// The largest error over the largest expected magnitude, or over 1 if that is 0.
double tap_metrics_max_error(const tap_metrics *metrics);
// The L2 norm of the error over that of what was expected. Infinite if anything is mismatched.
double tap_metrics_relative(const tap_metrics *metrics);
double tap_metrics_rms(const tap_metrics *metrics);
double tap_metrics_snr_db(const tap_metrics *metrics);
double tap_metrics_cosine(const tap_metrics *metrics);

// Among the finite elements of a dense tensor that holds its numbers as they are.
double tap_largest_magnitude(const tap_tensor *tensor, bool skips_masks);

// An element's indices, such as "23,27".
tap_text tap_position_text(const tap_shape *shape, size_t element);

// Whether two values that are not both finite count as the same.
bool tap_same_non_finite(double actual, double expected);
// Whether both hold an attention mask, or whatever else stands for the same infinity.
bool tap_is_masked(double actual, double expected);

#endif
