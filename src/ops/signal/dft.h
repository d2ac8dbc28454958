// The geometry of DFT and STFT, whose parameters are the same struct.

#ifndef TAP_OPS_SIGNAL_DFT_H
#define TAP_OPS_SIGNAL_DFT_H

#include "ops/op.h"

// `length` is that of the transform, to which a signal is cut or padded.
TAP_MUST_USE tap_status tap_dft_resolve(const tap_node *node, int *axis, int64_t *length);
// Frames of `length` samples start `step` apart.
TAP_MUST_USE tap_status tap_stft_resolve(const tap_node *node, int64_t *step, int64_t *length);

#endif
