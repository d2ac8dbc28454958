#include "backends/qnn/builder/axes.h"

int tap_stored_axis(const tap_tensor *tensor, int64_t axis) {
    const int rank = tensor->shape.rank;
    const int resolved = tap_axis_from_start(axis, rank);
    if (tensor->storage.layout == TAP_LAYOUT_ONNX || resolved == 0) {
        return resolved;
    }
    return resolved == 1 ? rank - 1 : resolved - 1;
}

tap_shape tap_shape_of_lanes(tap_lanes lanes) {
    return (tap_shape){3, {(int64_t)lanes.outer, (int64_t)lanes.extent, (int64_t)lanes.inner}};
}

tap_shape tap_shape_around(const tap_shape *shape, int axis) {
    return tap_shape_of_lanes(tap_lanes_of(shape, axis, axis + 1));
}
