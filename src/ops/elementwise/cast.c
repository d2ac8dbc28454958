// The casts, which change what elements are, and Convert, which changes only how they are stored.

#include "ops/elementwise/cast.h"

#include "ops/rules.h"

static tap_status infer_cast(const tap_node *node) {
    const tap_cast_params *params = node->params;
    tap_dtype dtype = TAP_DTYPE_NONE;
    TAP_TRY(tap_dtype_from_onnx(params->to, &dtype));
    tap_declare(node, 0, dtype, &tap_input(node, 0)->shape);
    return NULL;
}

static tap_status evaluate_cast(const tap_node *node, tap_arena *scratch) {
    (void)scratch;
    const tap_tensor *y = tap_output(node, 0);
    tap_copy_run(tap_tensor_run(tap_input(node, 0), 0), tap_tensor_run(y, 0), tap_tensor_count(y));
    return NULL;
}

// The ignored attributes bear only on 8-bit floats.
static const tap_field cast_fields[] = {
    TAP_REQUIRED_FIELD(tap_cast_params, to),
    TAP_IGNORED_FIELD("saturate"),
    TAP_IGNORED_FIELD("round_mode"),
    {0},
};

const tap_op tap_op_cast = {
    .name = "Cast",
    .inputs = {1, 1},
    .flags = TAP_OP_CHEAP,
    .fields = cast_fields,
    TAP_PARAMS(tap_cast_params, 0),
    .infer = infer_cast,
    .evaluate = evaluate_cast,
};

static tap_status infer_cast_like(const tap_node *node) {
    tap_declare(node, 0, tap_input(node, 1)->dtype, &tap_input(node, 0)->shape);
    return NULL;
}

const tap_op tap_op_cast_like = {
    .name = "CastLike",
    .inputs = {2, 2},
    .flags = TAP_OP_CHEAP,
    .type_inputs = TAP_INPUT(1),
    .fields =
        (const tap_field[]){TAP_IGNORED_FIELD("saturate"), TAP_IGNORED_FIELD("round_mode"), {0}},
    .infer = infer_cast_like,
    .evaluate = evaluate_cast,
};

static tap_status infer_bit_cast(const tap_node *node) {
    TAP_TRY(infer_cast(node));
    const tap_dtype from = tap_input(node, 0)->dtype;
    const tap_dtype to = tap_output(node, 0)->dtype;
    TAP_REQUIRE(tap_dtype_bits(from) == tap_dtype_bits(to),
                "'%s' is %s, which differs in width from %s; use Cast", node->inputs[0]->name,
                tap_dtype_name(from), tap_dtype_name(to));
    return NULL;
}

// Not TAP_OP_VIEW: a view may pass on data that a backend stores in a narrower type.
const tap_op tap_op_bit_cast = {
    .name = "BitCast",
    .inputs = {1, 1},
    .flags = TAP_OP_CHEAP,
    .fields = (const tap_field[]){TAP_REQUIRED_FIELD(tap_cast_params, to), {0}},
    TAP_PARAMS(tap_cast_params, 0),
    .infer = infer_bit_cast,
    .evaluate = tap_evaluate_copy,
};

static tap_status evaluate_convert(const tap_node *node, tap_arena *scratch) {
    (void)scratch;
    tap_tensor *y = tap_output(node, 0);
    const tap_view view = tap_tensor_broadcast(tap_input(node, 0), &y->shape);
    tap_tensor x = *tap_input(node, 0);
    x.shape = y->shape;
    x.storage.strides = view.strides;
    return tap_tensor_copy(&x, y);
}

static tap_status infer_convert(const tap_node *node) {
    const tap_tensor *x = tap_input(node, 0);
    const tap_shape shape = tap_shape_pad(&x->shape, *(const int *)node->params);
    tap_declare(node, 0, x->dtype, &shape);
    return NULL;
}

const tap_op tap_op_convert = {
    .name = "Convert",
    .inputs = {1, 1},
    .flags = TAP_OP_AS_STORED,
    .infer = infer_convert,
    .evaluate = evaluate_convert,
};
