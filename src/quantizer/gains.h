// HTP drops the low 8 bits of a 16-bit layer's sums. That matters where a depthwise filter
// magnifies a channel that uses little of its tensor's range, so a Mul before it magnifies that
// channel.

#ifndef TAP_QUANTIZER_GAINS_H
#define TAP_QUANTIZER_GAINS_H

#include "quantizer/quantizer.h"

// Gives the scheme's nodes the gains that they need if they are wide. It must be calibrated.
TAP_MUST_USE tap_status tap_plan_gains(tap_quantizer *q);
// Of what that Mul gives.
tap_storage tap_magnified_encoding(const tap_encoded *input);

#endif
