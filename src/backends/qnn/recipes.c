#include "backends/qnn/recipes.h"

tap_qnn_op tap_qnn_transposition(const int *order, int rank) {
    tap_qnn_op op = {"Transpose", .params = {{"perm", TAP_UINT32, {1, {rank}}}}};
    for (int axis = 0; axis < rank; axis++) {
        op.params[0].values[axis] = order[axis];
    }
    return op;
}

tap_qnn_op tap_qnn_slice(const tap_shape *shape, int axis, int64_t start, int64_t step,
                         int64_t count) {
    const int64_t last = start + (count - 1) * step;
    tap_qnn_op op = {"StridedSlice", .params = {{"ranges", TAP_INT32, {2, {shape->rank, 3}}}}};
    double *range = op.params[0].values;
    for (int i = 0; i < shape->rank; i++) {
        const bool is_cut = i == axis;
        *range++ = (double)(is_cut ? start : 0);
        *range++ = (double)(is_cut ? last + (step > 0 ? 1 : -1) : shape->dims[i]);
        *range++ = (double)(is_cut ? step : 1);
    }
    return op;
}

tap_qnn_op tap_qnn_gather(int axis) {
    return (tap_qnn_op){"Gather", .params = {TAP_QNN_SCALAR("axis", TAP_INT32, axis)}};
}

tap_qnn_op tap_qnn_concat(int axis) {
    return (tap_qnn_op){"Concat", .params = {TAP_QNN_SCALAR("axis", TAP_UINT32, axis)}};
}

tap_qnn_op tap_qnn_matmul(bool transposes_left, bool transposes_right) {
    return (tap_qnn_op){"MatMul",
                        .params = {TAP_QNN_SCALAR("transpose_in0", TAP_BOOL, transposes_left),
                                   TAP_QNN_SCALAR("transpose_in1", TAP_BOOL, transposes_right)}};
}
