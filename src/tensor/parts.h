// The error of a tensor, judged by its parts.
//
// One tensor often holds things of very different sizes: boxes and scores, or logits and their
// mask. Measured against the largest of all, the small ones could be wholly wrong and still pass.
// So each element's error is measured against the largest magnitude of its own part.
// docs/debugging.md says how the parts are found.

#ifndef TAP_TENSOR_PARTS_H
#define TAP_TENSOR_PARTS_H

#include "tensor/tensor.h"

typedef struct tap_part_error {
    double error;   // infinite if a shape, an integer, a NaN or an infinity differs
    size_t element; // the one with that error
    double scale;   // what its error was measured against
    double peak;    // the largest finite magnitude of all; above `scale` if a part decided
    int axis;       // along which that part is a slice; -1 if it is none
    double snr_db;  // of the part for which it is lowest
} tap_part_error;

// Both tensors are plain. With `forgives_masks`, FP16's lowest will do for a mask that is far
// lower.
TAP_MUST_USE tap_status tap_error_by_parts(const tap_tensor *actual, const tap_tensor *expected,
                                           bool forgives_masks, tap_part_error *result);

#endif
