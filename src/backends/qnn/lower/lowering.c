#include "backends/qnn/lower/lowering.h"

#include "backends/qnn/lower/unlowered.h"

static const tap_lowering *const families[] = {
#define TAP_FAMILY(name) tap_##name##_lowerings,
#include "backends/qnn/lower/families.h"
#undef TAP_FAMILY
};

const tap_lowering *tap_find_lowering(const tap_op *op) {
    for (size_t i = 0; i < TAP_COUNT_OF(families); i++) {
        for (const tap_lowering *lowering = families[i]; lowering->op; lowering++) {
            if (lowering->op == op) {
                return lowering;
            }
        }
    }
    return NULL;
}

static const char *refuses_value(const tap_lowering *lowering, const tap_value *value) {
    if (value->tensor.shape.rank > TAP_QNN_SAFE_RANK && !lowering->takes_any_rank) {
        return "it has a tensor of rank above 4";
    }
    return tap_qnn_refuses_value(value);
}

const char *tap_refuse_lowering(const tap_node *node) {
    const tap_lowering *lowering = tap_find_lowering(node->op);
    if (tap_node_has_small_floats(node)) {
        return "HTP has no floats of 8 bits or fewer";
    }
    if (!lowering) {
        return tap_why_not_lowered(node->op);
    }
    if (node->output_count > 1 && !lowering->gives_several) {
        return "only its first output can be lowered";
    }
    if (!lowering->takes_any_type && !tap_dtype_is_float(tap_input(node, 0)->dtype)) {
        return "it is lowered only for floats";
    }
    const char *reason = NULL;
    for (size_t i = 0; i < node->output_count && !reason; i++) {
        const bool is_dropped = node->output_count > 1 && !tap_tensor_count(tap_output(node, i));
        reason = is_dropped ? NULL : refuses_value(lowering, node->outputs[i]);
    }
    for (size_t i = 0; i < node->input_count && !reason; i++) {
        // None of these, nor what decides a shape, reaches the library as a tensor.
        const bool is_read_here = lowering->reads_weights && tap_is_constant(node->inputs[i]);
        const bool is_dropped = lowering->drops_empty_inputs && node->inputs[i] &&
                                !tap_tensor_count(tap_input(node, i));
        if (node->inputs[i] && !tap_has_input(node->op->shape_inputs, i) && !is_read_here &&
            !is_dropped) {
            reason = refuses_value(lowering, node->inputs[i]);
        }
    }
    return reason || !lowering->refuses ? reason : lowering->refuses(node);
}
