// Measures what quantising costs, in the scheme's judged tensors.

#ifndef TAP_QUANTIZER_SIMULATION_JUDGE_H
#define TAP_QUANTIZER_SIMULATION_JUDGE_H

#include "quantizer/simulation/simulation.h"

typedef struct tap_score {
    double snr_db; // the mean over the samples held out, for the tensor where that is lowest
    const char *tensor;
} tap_score;

// Fills the quantiser's answers.
TAP_MUST_USE tap_status tap_keep_answers(tap_quantizer *q);
TAP_MUST_USE tap_status tap_judge(tap_simulation *s, tap_score *score);
// The same, with a simulation of its own.
TAP_MUST_USE tap_status tap_judge_weights(const tap_quantizer *q, const tap_layer_codes *weights,
                                          bool rounds, tap_score *score);

#endif
