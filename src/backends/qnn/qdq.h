// Folds QuantizeLinear and DequantizeLinear into the encodings of the values around them.

#ifndef TAP_BACKENDS_QNN_QDQ_H
#define TAP_BACKENDS_QNN_QDQ_H

#include "ops/op.h"

// The encoding in which HTP holds the codes of a QuantizeLinear or DequantizeLinear: one scale, and
// unsigned if they have 8 or 16 bits. Its scale is 0 if there is none.
tap_storage tap_qnn_encoding_of(const tap_node *node);

// A value between a Quantize and a Dequantize takes the name of the last one's output, since that
// is what its numbers are. Those of the two ops that remain only copy or change an encoding.
TAP_MUST_USE tap_status tap_qnn_fold_qdq(tap_graph *graph, bool fuses);
// Gives both sides of each layout conversion the encoding that one has.
void tap_qnn_encode_conversions(tap_graph *graph);
// While a graph is built, integer codes carry the encoding that QNN knows them by. This has their
// storage describe the integers again.
void tap_qnn_restore_codes(tap_value *value);

#endif
