#include "passes/match.h"

#include <math.h>

#include "ops/reduction/reduce.h"

tap_node *tap_produced_by(const tap_value *value, const tap_op *op) {
    return value && value->producer && value->producer->op == op ? value->producer : NULL;
}

tap_value *tap_operand_of(const tap_value *value, const tap_op *op, size_t index) {
    const tap_node *producer = tap_produced_by(value, op);
    return producer ? tap_input_value(producer, index) : NULL;
}

bool tap_is_scalar(const tap_value *value, int max_rank) {
    return tap_is_constant(value) && tap_dtype_is_float(value->tensor.dtype) &&
           value->tensor.shape.rank <= max_rank && tap_tensor_count(&value->tensor) == 1;
}

bool tap_is_number(const tap_value *value, int max_rank, double number) {
    if (!tap_is_scalar(value, max_rank)) {
        return false;
    }
    double storage = 0;
    tap_tensor rounded = value->tensor;
    rounded.data = &storage;
    tap_set_real(&rounded, 0, number);
    return fabs(tap_real_at(&value->tensor, 0) - tap_real_at(&rounded, 0)) <= 1e-6 * fabs(number);
}

tap_value *tap_match_reduction(const tap_value *value, const tap_op *op, tap_norm_params *params) {
    const tap_node *node = tap_produced_by(value, op);
    if (!node || !((const tap_reduce_params *)node->params)->keepdims ||
        !tap_is_constant(tap_input_value(node, 1)) || !tap_tensor_count(tap_input(node, 1))) {
        return NULL;
    }
    const tap_tensor *axes = tap_input(node, 1);
    const int64_t count = (int64_t)tap_tensor_count(axes);
    for (int64_t i = 0; count > 1 && i < count; i++) {
        if (tap_int_at(axes, (size_t)i) != i - count) {
            return NULL;
        }
    }
    params->axis = tap_int_at(axes, 0);
    params->to_last_axis = count > 1;
    return node->inputs[0];
}

bool tap_is_less_reduction(const tap_value *value, const tap_value *x, const tap_op *op,
                           const tap_norm_params *params) {
    tap_norm_params own = {0};
    return tap_operand_of(value, &tap_op_sub, 0) == x &&
           tap_match_reduction(tap_operand_of(value, &tap_op_sub, 1), op, &own) == x &&
           own.axis == params->axis && own.to_last_axis == params->to_last_axis;
}
