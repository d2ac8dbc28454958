// Quantises the weights of every layer. Each gives a list by node id, in the quantiser's arena.

#ifndef TAP_QUANTIZER_WEIGHTS_FITTING_H
#define TAP_QUANTIZER_WEIGHTS_FITTING_H

#include "quantizer/quantizer.h"

TAP_MUST_USE tap_status tap_nearest_weights(tap_quantizer *q, tap_layer_codes **weights);
// Fits each layer in turn to the float model's results, from the inputs that the quantised layers
// before it give at the scheme's widths.
TAP_MUST_USE tap_status tap_fit_weights(tap_quantizer *q, tap_layer_codes **weights);

#endif
