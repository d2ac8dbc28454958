// What this build can do.

#include "backends/qnn/qnn.h"

const char *tap_version(void) {
    return TAP_VERSION;
}

bool tap_op_describe(size_t index, tap_op_info *info) {
    const tap_op *op = tap_op_at(index);
    if (op) {
        *info = (tap_op_info){
            .name = op->name,
            .domain = op->domain ? op->domain : "",
            .shape_inputs = op->shape_inputs,
            .runs_between_stages = op->flags & TAP_OP_DYNAMIC,
            .has_qnn_lowering = tap_qnn_lowers(op),
        };
    }
    return op;
}
