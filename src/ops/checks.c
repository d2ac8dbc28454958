#include "ops/checks.h"

static tap_status wrong_type(const tap_value *value, const char *wanted) {
    return tap_fail(TAP_INVALID, "'%s' is %s but must be %s", value->name,
                    tap_dtype_name(value->tensor.dtype), wanted);
}

tap_status tap_require_reals(const tap_node *node, size_t input) {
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

tap_status tap_require_exact_shape(const tap_node *node, size_t input, const tap_shape *shape) {
    const tap_value *value = tap_input_value(node, input);
    TAP_REQUIRE(!value || tap_shape_equal(&value->tensor.shape, shape),
                "'%s' has shape %s but must have shape %s", value->name,
                tap_shape_text(&value->tensor.shape).chars, tap_shape_text(shape).chars);
    return NULL;
}

tap_status tap_read_float_type(const char *attribute, int64_t number, tap_dtype *dtype) {
    if (number) {
        TAP_TRY(tap_dtype_from_onnx(number, dtype));
        TAP_REQUIRE(tap_dtype_is_float(*dtype), "attribute '%s' is %s but must be a float type",
                    attribute, tap_dtype_name(*dtype));
    }
    return NULL;
}

tap_status tap_read_shape_attribute(tap_ints sizes, tap_shape *shape) {
    TAP_TRY(tap_rank_check(sizes.count));
    *shape = (tap_shape){.rank = (int)sizes.count};
    for (size_t axis = 0; axis < sizes.count; axis++) {
        shape->dims[axis] = sizes.at[axis];
    }
    return tap_shape_check(shape);
}
