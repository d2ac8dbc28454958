#include "backends/cpu/quant_params.h"

static tap_dtype code_type(const tap_node *node) {
    return tap_is_quantize(node) ? tap_output(node, 0)->dtype : tap_input(node, 0)->dtype;
}

bool tap_has_quant_params(const tap_node *node) {
    if (!tap_is_qdq(node) || tap_has_real_zero_points(node)) {
        return false;
    }
    const tap_tensor *real_values =
        tap_is_quantize(node) ? tap_input(node, 0) : tap_output(node, 0);
    const tap_quantization q = tap_linear_quantization(node);
    return tap_is_byte_code(code_type(node)) && real_values->dtype == TAP_FLOAT32 &&
           q.precision == TAP_FLOAT32 && q.scale.dtype == TAP_FLOAT32 && !q.scale.shape.rank &&
           !q.zero_point.shape.rank;
}

tap_quant_params tap_quant_params_of(const tap_node *node) {
    const tap_dtype dtype = code_type(node);
    return (tap_quant_params){dtype, (float)tap_scalar_input(node, 1, 1),
                              (float)tap_scalar_input(node, 2, 0), (float)tap_dtype_lowest(dtype),
                              (float)tap_dtype_highest(dtype)};
}
