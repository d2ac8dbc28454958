// Explains a quantised model against the float model that it was made from.

#ifndef TAP_DEBUG_QUANTIZED_QUANTIZATION_H
#define TAP_DEBUG_QUANTIZED_QUANTIZATION_H

#include "debug/replay/analysis.h"

// Adds to a report that has concluded what the target adds to the quantised model. The settings'
// float model is set.
TAP_MUST_USE tap_status tap_explain_quantization(tap_debug_context *context,
                                                 const tap_sample_analysis *analysis,
                                                 tap_report *report);

#endif
