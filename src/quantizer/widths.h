// Chooses the nodes that are wide, from the noise of each edge.

#ifndef TAP_QUANTIZER_WIDTHS_H
#define TAP_QUANTIZER_WIDTHS_H

#include "quantizer/quantizer.h"

// Sets the widths that leave the least noise with at most this share of the elements wide, as far
// as a greedy search finds them. What stays in floats may be more than that.
TAP_MUST_USE tap_status tap_choose_widths(tap_quantizer *q, double max_wide);

#endif
