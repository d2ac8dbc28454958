// Chooses each tensor's encodings from the values that it takes.

#ifndef TAP_QUANTIZER_CALIBRATION_H
#define TAP_QUANTIZER_CALIBRATION_H

#include "quantizer/quantizer.h"

// Refuses a tensor that is not finite.
TAP_MUST_USE tap_status tap_calibrate(tap_quantizer *q);
// The unsigned encoding that covers a range and zero.
tap_storage tap_encoding_for(double low, double high, bool is_wide, bool is_symmetric);

#endif
