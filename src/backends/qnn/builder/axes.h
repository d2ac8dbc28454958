// Axes and shapes as expressions see them: in stored order.

#ifndef TAP_BACKENDS_QNN_BUILDER_AXES_H
#define TAP_BACKENDS_QNN_BUILDER_AXES_H

#include "ops/rules.h"

// Where a tensor stores one of its ONNX axes, which may count from the end.
int tap_stored_axis(const tap_tensor *tensor, int64_t axis);
// [outer, extent, inner]
tap_shape tap_shape_of_lanes(tap_lanes lanes);
// The axes before `axis`, that one and those after it, as three.
tap_shape tap_shape_around(const tap_shape *shape, int axis);

#endif
