// The measure by which a model is judged.

#ifndef TAP_QUANTIZER_SNR_H
#define TAP_QUANTIZER_SNR_H

#include "tensor/tensor.h"

// The power of the error over that of the right values, from 1e-10 to 100. It is the latter if the
// shapes differ, or if a value is not finite on one side only.
TAP_MUST_USE tap_status tap_relative_noise(const tap_tensor *actual, const tap_tensor *right,
                                           double *noise);
double tap_noise_to_snr_db(double noise);

#endif
