// Turns the quantiser's graph into the QDQ graph that its scheme describes.

#ifndef TAP_QUANTIZER_WRITING_QDQ_H
#define TAP_QUANTIZER_WRITING_QDQ_H

#include "quantizer/quantizer.h"

// It cannot be simulated afterwards.
TAP_MUST_USE tap_status tap_apply_scheme(tap_quantizer *q, const tap_layer_codes *weights);

#endif
