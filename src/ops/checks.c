#include "ops/checks.h"

static tap_status wrong_type(const tap_value *value, const char *wanted) {
    return tap_fail(TAP_INVALID, "'%s' is %s but must be %s", value->name,
                    tap_dtype_name(value->tensor.dtype), wanted);
}

tap_status tap_require_floats(const tap_node *node, size_t input) {
    const tap_value *value = tap_input_value(node, input);
    if (value && !tap_dtype_is_float(value->tensor.dtype)) {
        return wrong_type(value, "of a float type");
    }
    return NULL;
}

tap_status tap_require_byte_codes(const tap_node *node, size_t input) {
    const tap_value *value = tap_input_value(node, input);
    if (value && value->tensor.dtype != TAP_INT8 && value->tensor.dtype != TAP_UINT8) {
        return wrong_type(value, "int8 or uint8");
    }
    return NULL;
}

tap_status tap_require_uint8(const tap_node *node, size_t input) {
    const tap_value *value = tap_input_value(node, input);
    return value && value->tensor.dtype != TAP_UINT8 ? wrong_type(value, "uint8") : NULL;
}

tap_status tap_require_same_type(const tap_node *node, size_t input, size_t like) {
    const tap_value *value = tap_input_value(node, input);
    const tap_value *other = node->inputs[like];
    TAP_REQUIRE(!value || value->tensor.dtype == other->tensor.dtype,
                "'%s' is %s but '%s' is %s; cast one of them", value->name,
                tap_dtype_name(value->tensor.dtype), other->name,
                tap_dtype_name(other->tensor.dtype));
    return NULL;
}

tap_status tap_require_count(const tap_node *node, size_t input, size_t count) {
    const tap_value *value = tap_input_value(node, input);
    TAP_REQUIRE(!value || tap_tensor_count(&value->tensor) == count,
                "'%s' has shape %s but must have %zu element%s", value->name,
                tap_shape_text(&value->tensor.shape).chars, count, count == 1 ? "" : "s");
    return NULL;
}

tap_status tap_require_rank(const tap_node *node, size_t input, int least, int most) {
    const tap_value *value = node->inputs[input];
    const tap_shape *shape = &value->tensor.shape;
    TAP_REQUIRE(shape->rank >= least && shape->rank <= most,
                "'%s' has shape %s but its rank must be at %s %d", value->name,
                tap_shape_text(shape).chars, shape->rank < least ? "least" : "most",
                shape->rank < least ? least : most);
    return NULL;
}

tap_status tap_require_broadcast(const tap_node *node, size_t input, const tap_shape *shape) {
    const tap_value *value = tap_input_value(node, input);
    if (value) {
        tap_shape wide = *shape;
        TAP_TRY(tap_shape_broadcast(&wide, &value->tensor.shape));
        TAP_REQUIRE(tap_shape_equal(&wide, shape), "'%s' of shape %s does not broadcast to %s",
                    value->name, tap_shape_text(&value->tensor.shape).chars,
                    tap_shape_text(shape).chars);
    }
    return NULL;
}

tap_status tap_require_dims(const tap_node *node, size_t input, tap_shape shape) {
    const tap_value *value = tap_input_value(node, input);
    TAP_REQUIRE(!value || tap_shape_equal(&value->tensor.shape, &shape),
                "'%s' has shape %s but must have shape %s", value->name,
                tap_shape_text(&value->tensor.shape).chars, tap_shape_text(&shape).chars);
    return NULL;
}

tap_status tap_require_whole(const tap_node *node, size_t input) {
    const tap_value *value = tap_input_value(node, input);
    return value && tap_dtype_is_float(value->tensor.dtype)
               ? wrong_type(value, "of an integer type")
               : NULL;
}

tap_status tap_require_below(const tap_node *node, size_t input, int64_t value, int64_t limit) {
    TAP_REQUIRE(value >= 0 && value < limit, "'%s' gives %lld, which must be from 0 to %lld",
                node->inputs[input]->name, (long long)value, (long long)limit - 1);
    return NULL;
}
