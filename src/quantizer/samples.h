// Divides the user's samples into those that are fitted and those that are held out.

#ifndef TAP_QUANTIZER_SAMPLES_H
#define TAP_QUANTIZER_SAMPLES_H

#include "quantizer/quantizer.h"

// Reads each once, since decoding a photo may take longer than running it.
TAP_MUST_USE tap_status tap_divide_samples(tap_quantizer *q, tap_samples *samples);

#endif
