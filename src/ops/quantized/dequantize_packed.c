#include "ops/quantized/dequantize_packed.h"

#include "ops/rules.h"
#include "quant/gguf.h"

static tap_status infer(const tap_node *node) {
    const tap_packed_params *params = node->params;
    const tap_gguf_format *format = tap_gguf_find(params->format);
    if (!format) {
        return tap_fail(TAP_UNSUPPORTED,
                        "'%s' is in format '%s', which is not supported; use a GGUF format other "
                        "than the IQ1, IQ2 and IQ3 ones",
                        node->inputs[0]->name, params->format);
    }
    tap_dtype dtype = TAP_FLOAT32;
    TAP_TRY(tap_read_float_type("output_dtype", params->output_dtype, &dtype));
    tap_shape shape;
    TAP_TRY(tap_read_shape_attribute(params->shape, &shape));
    const size_t unit = tap_gguf_unit_weights(format);
    TAP_REQUIRE(shape.rank > 0 && (size_t)shape.dims[shape.rank - 1] % unit == 0,
                "attribute 'shape' is %s, but its last size must be a multiple of %zu",
                tap_shape_text(&shape).chars, unit);
    TAP_TRY(tap_require_uint8(node, 0));
    TAP_TRY(
        tap_require_count(node, 0, tap_shape_count(&shape) / unit * tap_gguf_unit_bytes(format)));
    tap_declare(node, 0, dtype, &shape);
    return NULL;
}

static tap_status evaluate(const tap_node *node, tap_arena *scratch) {
    const tap_packed_params *params = node->params;
    const tap_tensor *y = tap_output(node, 0);
    const size_t depth = (size_t)y->shape.dims[y->shape.rank - 1];
    const tap_block_matrix matrix = tap_gguf_matrix(
        tap_gguf_find(params->format), tap_input(node, 0), tap_tensor_count(y) / depth, depth);
    return tap_dequantize_matrix(&matrix, y, scratch);
}

static const tap_field fields[] = {
    TAP_REQUIRED_FIELD(tap_packed_params, format),
    TAP_REQUIRED_FIELD(tap_packed_params, shape),
    TAP_FIELD(tap_packed_params, output_dtype),
    {0},
};

const tap_op tap_op_dequantize_packed = {
    .name = "DequantizePacked",
    .inputs = {1, 1},
    .fields = fields,
    TAP_PARAMS(tap_packed_params, 0),
    .infer = infer,
    .evaluate = evaluate,
};
