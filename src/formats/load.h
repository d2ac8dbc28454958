// Reads a model in whichever format its contents show it to have.

#ifndef TAP_FORMATS_LOAD_H
#define TAP_FORMATS_LOAD_H

#include "formats/onnx/model.h"

// `model` starts zeroed but for its files, which are set, and must not move. Close those
// afterwards, even after a failure.
TAP_MUST_USE tap_status tap_read_model(tap_onnx_model *model);

#endif
