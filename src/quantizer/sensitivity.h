// Measures what 8 bits cost on each edge alone.

#ifndef TAP_QUANTIZER_SENSITIVITY_H
#define TAP_QUANTIZER_SENSITIVITY_H

#include "quantizer/quantizer.h"

// Sets the noise of each edge and tensor, from at most so many of the samples that are fitted.
TAP_MUST_USE tap_status tap_measure_edges(tap_quantizer *q, size_t most_samples);

#endif
