#include "passes/match.h"

#include <math.h>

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
