// Checks that a float model can be the original of a quantised one.

#ifndef TAP_DEBUG_QUANTIZED_FLOAT_MODEL_H
#define TAP_DEBUG_QUANTIZED_FLOAT_MODEL_H

#include "base/status.h"

// Refuses a float model whose inputs or outputs are not the model's. Outputs may be renamed.
TAP_MUST_USE tap_status tap_check_float_model(const tap_model *model, const tap_model *original);

#endif
