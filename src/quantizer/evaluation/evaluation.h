// Evaluation on some of the samples.

#ifndef TAP_QUANTIZER_EVALUATION_EVALUATION_H
#define TAP_QUANTIZER_EVALUATION_EVALUATION_H

#include "base/status.h"
#include "tensortap/tools.h"

// As tap_evaluate, for the samples of these numbers, or for the first `count` if that list is NULL.
TAP_MUST_USE tap_status tap_evaluate_some(const tap_model *model, const tap_options *options,
                                          tap_samples *samples, const tap_eval_options *settings,
                                          const size_t *numbers, size_t count,
                                          tap_evaluation **evaluation);
// Of the output where it is lowest.
double tap_lowest_snr_db(const tap_evaluation *evaluation);

#endif
