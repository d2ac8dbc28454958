// QuantizeLinear, DequantizeLinear, DequantizeAffine and DynamicQuantizeLinear.

#include "ops/quantized/linear.h"

enum { X, SCALE, ZERO_POINT };

tap_quantization tap_linear_quantization(const tap_node *node) {
    const tap_linear_params *params = node->params;
    tap_quantization q =
        tap_quantization_of(tap_input(node, SCALE), tap_optional_input(node, ZERO_POINT));
    if (params->precision) {
        q.precision = (tap_dtype)params->precision;
    }
    q.overflows = !params->saturate;
    const int rank = tap_input(node, X)->shape.rank;
    tap_quantize_along(&q, tap_axis_from_start(params->axis, rank), params->block_size, rank);
    return q;
}

static tap_status check_granularity(const tap_node *node) {
    const tap_linear_params *params = node->params;
    const tap_shape *x = &tap_input(node, X)->shape;
    TAP_REQUIRE(params->block_size >= 0, "attribute 'block_size' must not be negative");
    if (tap_tensor_count(tap_input(node, SCALE)) == 1) {
        return tap_require_count(node, ZERO_POINT, 1);
    }
    int axis = 0;
    TAP_TRY(tap_axis_resolve(params->axis, x->rank, &axis));
    tap_shape shape = {1, {x->dims[axis]}};
    if (params->block_size) {
        shape = *x;
        shape.dims[axis] =
            (int64_t)tap_divide_up((size_t)x->dims[axis], (size_t)params->block_size);
    }
    TAP_TRY(tap_require_dims(node, SCALE, shape));
    return tap_require_dims(node, ZERO_POINT, shape);
}

static bool holds_codes(tap_dtype dtype) {
    return tap_dtype_is_float(dtype) ? tap_dtype_is_small_float(dtype)
                                     : dtype != TAP_BOOL && tap_dtype_bits(dtype) <= 32;
}

tap_status tap_quantized_type(const tap_node *node, tap_dtype *dtype) {
    const tap_linear_params *params = node->params;
    const tap_tensor *zero_point = tap_optional_input(node, ZERO_POINT);
    *dtype = zero_point ? zero_point->dtype : TAP_UINT8;
    return params->output_dtype ? tap_dtype_from_onnx(params->output_dtype, dtype) : NULL;
}

static tap_status infer_quantize(const tap_node *node) {
    const tap_linear_params *params = node->params;
    const tap_value *zero_point = tap_input_value(node, ZERO_POINT);
    tap_dtype precision = TAP_FLOAT32;
    TAP_TRY(tap_read_float_type("precision", params->precision, &precision));
    tap_dtype dtype = TAP_DTYPE_NONE;
    TAP_TRY(tap_quantized_type(node, &dtype));
    TAP_REQUIRE(!zero_point || zero_point->tensor.dtype == dtype,
                "'%s' is %s but attribute 'output_dtype' is %s", zero_point->name,
                tap_dtype_name(zero_point->tensor.dtype), tap_dtype_name(dtype));
    TAP_REQUIRE(
        holds_codes(dtype),
        "'%s' would be %s but must be an integer of at most 32 bits, or a float of at most 8",
        node->outputs[0]->name, tap_dtype_name(dtype));
    TAP_TRY(check_granularity(node));
    tap_declare(node, 0, dtype, &tap_input(node, X)->shape);
    return NULL;
}

static tap_status evaluate_quantize(const tap_node *node, tap_arena *scratch) {
    (void)scratch;
    const tap_quantization q = tap_linear_quantization(node);
    tap_quantize(tap_input(node, X), &q, tap_output(node, 0));
    return NULL;
}

static tap_status infer_dequantize(const tap_node *node) {
    const tap_linear_params *params = node->params;
    const tap_tensor *x = tap_input(node, X);
    TAP_REQUIRE(holds_codes(x->dtype),
                "'%s' is %s but must be an integer of at most 32 bits, or a float of at most 8",
                node->inputs[X]->name, tap_dtype_name(x->dtype));
    TAP_TRY(tap_require_floats(node, SCALE));
    TAP_TRY(
        tap_require_same_type(node, ZERO_POINT, node->op == &tap_op_dequantize_affine ? SCALE : X));
    TAP_TRY(check_granularity(node));
    tap_dtype dtype = tap_input(node, SCALE)->dtype;
    dtype = dtype == TAP_FLOAT8E8M0 ? TAP_FLOAT32 : dtype;
    TAP_TRY(tap_read_float_type("output_dtype", params->output_dtype, &dtype));
    tap_declare(node, 0, dtype, &x->shape);
    return NULL;
}

static tap_status evaluate_dequantize(const tap_node *node, tap_arena *scratch) {
    (void)scratch;
    const tap_quantization q = tap_linear_quantization(node);
    tap_dequantize(tap_input(node, X), &q, tap_output(node, 0));
    return NULL;
}

static const tap_field quantize_fields[] = {
    TAP_FIELD(tap_linear_params, axis),         TAP_FIELD(tap_linear_params, block_size),
    TAP_FIELD(tap_linear_params, output_dtype), TAP_FIELD(tap_linear_params, precision),
    TAP_FIELD(tap_linear_params, saturate),     {0},
};

static const tap_field dequantize_fields[] = {
    TAP_FIELD(tap_linear_params, axis),
    TAP_FIELD(tap_linear_params, block_size),
    TAP_FIELD(tap_linear_params, output_dtype),
    {0},
};

#define QUANTIZE                                                                                   \
    .name = "QuantizeLinear", .inputs = {2, 3}, .fields = quantize_fields,                         \
    TAP_PARAMS(tap_linear_params, .axis = 1, .saturate = 1), .infer = infer_quantize,              \
    .evaluate = evaluate_quantize

// Folding would hide from backends that a weight is quantised, and keep it at its full size.
#define DEQUANTIZE                                                                                 \
    .flags = TAP_OP_NEVER_FOLD, .fields = dequantize_fields,                                       \
    TAP_PARAMS(tap_linear_params, .axis = 1), .infer = infer_dequantize,                           \
    .evaluate = evaluate_dequantize

const tap_op tap_op_quantize_linear = {QUANTIZE};
const tap_op tap_op_dequantize_linear = {"DequantizeLinear", NULL, {2, 3}, DEQUANTIZE};
const tap_op tap_op_ms_quantize_linear = {.domain = "com.microsoft", QUANTIZE};
const tap_op tap_op_ms_dequantize_linear = {
    "DequantizeLinear", "com.microsoft", {2, 3}, DEQUANTIZE};
// Its zero points are floats, so a block's codes may start from any minimum.
const tap_op tap_op_dequantize_affine = {"DequantizeAffine", TAP_DOMAIN, {3, 3}, DEQUANTIZE};

static const tap_op quantize_to_floats = {QUANTIZE};
static const tap_op dequantize_floats = {"DequantizeLinear",
                                         NULL,
                                         {2, 3},
                                         .fields = dequantize_fields,
                                         TAP_PARAMS(tap_linear_params, .axis = 1),
                                         .infer = infer_dequantize,
                                         .evaluate = evaluate_dequantize};

void tap_mark_float_codes(tap_node *node) {
    if (tap_is_quantize(node) && tap_dtype_is_float(tap_output(node, 0)->dtype)) {
        node->op = &quantize_to_floats;
    } else if (tap_is_dequantize(node) && tap_dtype_is_float(tap_input(node, X)->dtype)) {
        node->op = &dequantize_floats;
    }
}

static tap_status infer_dynamic(const tap_node *node) {
    TAP_TRY(tap_require_floats(node, X));
    tap_declare(node, X, TAP_UINT8, &tap_input(node, X)->shape);
    tap_declare(node, SCALE, TAP_FLOAT32, &(tap_shape){0});
    tap_declare(node, ZERO_POINT, TAP_UINT8, &(tap_shape){0});
    return NULL;
}

static tap_status evaluate_dynamic(const tap_node *node, tap_arena *scratch) {
    (void)scratch;
    const tap_tensor *scale = tap_output(node, SCALE);
    const tap_tensor *zero_point = tap_output(node, ZERO_POINT);
    tap_choose_quantization(tap_input(node, X), scale, zero_point);
    const tap_quantization q = tap_quantization_of(scale, zero_point);
    tap_quantize(tap_input(node, X), &q, tap_output(node, X));
    return NULL;
}

const tap_op tap_op_dynamic_quantize_linear = {
    .name = "DynamicQuantizeLinear",
    .inputs = {1, 1},
    .outputs = {3, 3},
    .infer = infer_dynamic,
    .evaluate = evaluate_dynamic,
};
