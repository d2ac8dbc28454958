// Looks for the fewest quantised tensors whose widening brings the outputs back to the float
// model's.

#ifndef TAP_DEBUG_QUANTIZED_WIDENING_H
#define TAP_DEBUG_QUANTIZED_WIDENING_H

#include "debug/quantized/fidelity.h"

// An item of the inventory, and the outputs' fidelity if nothing else were quantised.
typedef struct tap_harm {
    size_t item;
    tap_fidelity alone;
} tap_harm;

// Puts the most harmful first.
void tap_rank_harms(tap_harm *harms, size_t count);

typedef struct tap_widening {
    bool *is_chosen; // by place in the ranking
    tap_overrides
        overrides; // the earlier ones, and then those for the chosen; in the context's arena
    tap_target_fidelity result; // its `to_other` is against the host, with the same overrides
} tap_widening;

// Whether outputs are of use: within the settings' `max_error` or, with none, 20 dB or better.
bool tap_is_acceptable(const tap_debug_context *context, tap_fidelity fidelity);

// `ranking` has the most harmful first. `earlier` has the trial's overrides so far, and its count
// of builds. `found` is the best that was run on the target.
TAP_MUST_USE tap_status tap_find_widening(tap_model_pair *models, const tap_harm *ranking,
                                          size_t count, const tap_trial *earlier,
                                          tap_widening *found);

#endif
