// LPBQ, the one form of blocks that HTP multiplies with fixed-point activations.

#ifndef TAP_BACKENDS_QNN_BUILDER_LPBQ_H
#define TAP_BACKENDS_QNN_BUILDER_LPBQ_H

#include "backends/qnn/builder/builder.h"
#include "backends/qnn/runtime/tensor.h"

// Sets `multiples` and `channel_values` if the blocks already have that form, and HTP is right with
// it. Scales are never rounded to fit.
TAP_MUST_USE tap_status tap_qnn_find_lpbq(tap_qnn_builder *builder, const tap_shape *filter,
                                          tap_qnn_scales *scales);

#endif
