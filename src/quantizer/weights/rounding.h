// Rounds one layer's weights to int8, with a scale for each output channel.

#ifndef TAP_QUANTIZER_WEIGHTS_ROUNDING_H
#define TAP_QUANTIZER_WEIGHTS_ROUNDING_H

#include "quantizer/quantizer.h"
#include "quantizer/weights/moments.h"

// Each weight goes to its nearest code. No scale is too fine for HTP.
TAP_MUST_USE tap_status tap_round_to_nearest(const tap_scheme *scheme, const tap_node *layer,
                                             tap_arena *arena, tap_layer_codes *made);

// Replaces nearest codes, their scales and the bias with those of least squared error. The moments
// are of the layer with its float weights or, if they have no inputs, with those codes.
TAP_MUST_USE tap_status tap_round_to_fit(const tap_layer_moments *moments, tap_layer_codes *own);

#endif
