// Folds QuantizeLinear and DequantizeLinear into the encodings of the values around them.

#ifndef TAP_BACKENDS_QNN_PASSES_QDQ_H
#define TAP_BACKENDS_QNN_PASSES_QDQ_H

#include "rewrite/pass.h"

// The encoding in which HTP holds the codes of a QuantizeLinear or DequantizeLinear: one scale, and
// unsigned if they have 8 or 16 bits. Its scale is 0 if there is none.
tap_storage tap_qnn_encoding_of(const tap_node *node);

// Gives an encoding to the values that QuantizeLinear and DequantizeLinear write.
extern const tap_pass tap_qnn_pass_set_encodings;
// Removes each pair of them. The value between takes the name of the DequantizeLinear's output,
// since that is what its numbers are. Those of the two ops that remain only copy or change an
// encoding.
extern const tap_pass tap_qnn_pass_fold_qdq;
// Carries encodings through reshapes and Transposes.
extern const tap_pass tap_qnn_pass_inherit_encodings;

// While a graph is built, integer codes carry the encoding that QNN knows them by. This has their
// storage describe the integers again.
void tap_qnn_restore_codes(tap_value *value);

#endif
