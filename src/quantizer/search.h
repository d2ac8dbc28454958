// Finds the weights and widths that the options ask for.

#ifndef TAP_QUANTIZER_SEARCH_H
#define TAP_QUANTIZER_SEARCH_H

#include "quantizer/simulation/judge.h"

typedef struct tap_solution {
    const tap_layer_codes *weights; // the widths are in the scheme
    tap_score score;
} tap_solution;

// The quantiser must be calibrated. A step is kept only if the samples held out improve.
TAP_MUST_USE tap_status tap_search(tap_quantizer *q, tap_solution *best);

#endif
