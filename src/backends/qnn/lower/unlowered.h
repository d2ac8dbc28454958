// The ops that have no lowering, and why.

#ifndef TAP_BACKENDS_QNN_LOWER_UNLOWERED_H
#define TAP_BACKENDS_QNN_LOWER_UNLOWERED_H

#include "ops/op.h"

// A static string, for an op without a lowering.
const char *tap_why_not_lowered(const tap_op *op);
// Whether the backend's portable passes turn its usual forms into ops that have lowerings.
bool tap_is_unfolded_for_qnn(const tap_op *op);

#endif
