#include "ops/operands.h"

tap_status tap_require_dims(const tap_node *node, size_t input, tap_shape shape) {
    const tap_value *value = tap_input_value(node, input);
    TAP_REQUIRE(!value || tap_shape_equal(&value->tensor.shape, &shape),
                "'%s' has shape %s but must have shape %s", value->name,
                tap_shape_text(&value->tensor.shape).chars, tap_shape_text(&shape).chars);
    return NULL;
}

tap_status tap_require_whole(const tap_node *node, size_t input) {
    const tap_value *value = tap_input_value(node, input);
    TAP_REQUIRE(!value || !tap_dtype_is_float(value->tensor.dtype),
                "'%s' is %s but must hold integers; cast it", value->name,
                tap_dtype_name(value->tensor.dtype));
    return NULL;
}

tap_status tap_require_below(const tap_node *node, size_t input, int64_t value, int64_t limit) {
    TAP_REQUIRE(value >= 0 && value < limit, "'%s' gives %lld, which must be from 0 to %lld",
                node->inputs[input]->name, (long long)value, (long long)limit - 1);
    return NULL;
}

double *tap_reals_or_zeros(const tap_node *node, size_t input, size_t count, tap_arena *arena) {
    const tap_tensor *tensor = tap_optional_input(node, input);
    return tensor ? tap_tensor_reals(tensor, arena) : TAP_NEW(arena, double, count);
}
