// Chooses fixed point or FP16 for each QNN op, so that lowerings need not know which they get.
//
// An op runs in fixed point if all its floats have an encoding and the library takes it so. Any
// other runs in FP16, between a Dequantize of each encoded input and a Quantize of each such
// output.

#ifndef TAP_BACKENDS_QNN_BUILDER_PRECISION_H
#define TAP_BACKENDS_QNN_BUILDER_PRECISION_H

#include "backends/qnn/builder/builder.h"

// With `needs_floats` it runs in FP16 even if its values have encodings.
TAP_MUST_USE tap_status tap_qnn_add(tap_qnn_builder *builder, const tap_qnn_op *op,
                                    bool needs_floats);

#endif
