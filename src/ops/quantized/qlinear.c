#include "ops/quantized/qlinear.h"

#include "ops/elementwise/unary.h"
#include "ops/layers/normalization.h"
#include "ops/layers/window.h"
#include "ops/quantized/quantization.h"

// Each op reads the members that it has attributes for.
typedef struct qlinear_params {
    tap_window_params window; // first, so that the window's own fields apply
    int64_t channels_last;
    int64_t axis;
    int64_t opset;
    float alpha;
} qlinear_params;

// The `detail` of such an op.
typedef struct qlinear_form {
    const tap_op *op;
    size_t operands; // 0 for any number, which come after the result's scale and zero point
} qlinear_form;

static size_t operand_count(const tap_node *node) {
    const qlinear_form *form = node->op->detail;
    return form->operands ? form->operands : (node->input_count - 2) / 3;
}

size_t tap_qlinear_codes_input(const tap_node *node, size_t operand) {
    const qlinear_form *form = node->op->detail;
    return 3 * operand + (form->operands ? 0 : 2);
}

size_t tap_qlinear_scale_input(const tap_node *node) {
    const qlinear_form *form = node->op->detail;
    return 3 * form->operands;
}

static tap_quantization quantization_at(const tap_node *node, size_t scale) {
    return tap_quantization_of(tap_input(node, scale), tap_optional_input(node, scale + 1));
}

// The same data, indexed with its channels second as the float ops have them.
static tap_tensor channels_second(const tap_node *node, const tap_tensor *tensor) {
    const qlinear_params *params = node->params;
    tap_tensor indexed = *tensor;
    const int rank = tensor->shape.rank;
    if (params->channels_last && rank > 2) {
        indexed.storage.layout = TAP_LAYOUT_CHANNELS_LAST;
        indexed.shape.dims[1] = tensor->shape.dims[rank - 1];
        for (int axis = 2; axis < rank; axis++) {
            indexed.shape.dims[axis] = tensor->shape.dims[axis - 1];
        }
    }
    return indexed;
}

static void set_pool_attributes(const tap_window_params *own, tap_window_params *pool) {
    pool->auto_pad = own->auto_pad;
    pool->kernel_shape = own->kernel_shape;
    pool->strides = own->strides;
    pool->dilations = own->dilations;
    pool->pads = own->pads;
    pool->ceil_mode = own->ceil_mode;
    pool->count_include_pad = own->count_include_pad;
}

// The float op keeps its own defaults for whatever the node has no attribute for.
static tap_status make_params(const tap_node *node, tap_arena *arena, tap_delegate *delegate) {
    const qlinear_params *own = node->params;
    const tap_op *op = delegate->op;
    void *params = tap_arena_copy(arena, op->defaults, op->params_size);
    TAP_CHECK_ALLOC(params);
    delegate->params = params;
    if (op == &tap_op_average_pool) {
        set_pool_attributes(&own->window, params);
    } else if (op == &tap_op_leaky_relu) {
        ((tap_activation_params *)params)->alpha = own->alpha;
    } else if (op == &tap_op_softmax) {
        tap_norm_params *norm = params;
        norm->axis = own->axis;
        norm->to_last_axis = own->opset < 13;
    } else if (op == &tap_op_concat) {
        const tap_attribute axis = {"axis", TAP_ATTRIBUTE_INT, {.integer = own->axis}};
        return tap_read_attributes(op->fields, &axis, 1, params);
    }
    return NULL;
}

tap_status tap_qlinear_delegate(const tap_node *node, tap_arena *arena, tap_delegate *delegate) {
    const qlinear_form *form = node->op->detail;
    const size_t count = operand_count(node);
    tap_value *values = TAP_NEW(arena, tap_value, count);
    tap_value **inputs = TAP_NEW(arena, tap_value *, count);
    *delegate = (tap_delegate){.op = form->op, .inputs = inputs, .input_count = count};
    TAP_CHECK_ALLOC(values && inputs);
    for (size_t i = 0; i < count; i++) {
        const tap_value *codes = node->inputs[tap_qlinear_codes_input(node, i)];
        values[i] = tap_float_stand_in(codes);
        values[i].tensor.shape = channels_second(node, &codes->tensor).shape;
        inputs[i] = &values[i];
    }
    return make_params(node, arena, delegate);
}

static tap_status check_quantization(const tap_node *node, size_t scale) {
    TAP_TRY(tap_require_input(node, scale));
    TAP_TRY(tap_require_floats(node, scale));
    TAP_TRY(tap_require_count(node, scale, 1));
    TAP_TRY(tap_require_count(node, scale + 1, 1));
    return tap_require_same_type(node, scale + 1, tap_qlinear_codes_input(node, 0));
}

static tap_status check_inputs(const tap_node *node) {
    const qlinear_form *form = node->op->detail;
    TAP_REQUIRE(form->operands || node->input_count % 3 == 2,
                "each tensor must be followed by its scale and its zero point");
    for (size_t i = 0; i < operand_count(node); i++) {
        const size_t codes = tap_qlinear_codes_input(node, i);
        TAP_TRY(tap_require_input(node, codes));
        TAP_TRY(tap_require_byte_codes(node, codes));
        TAP_TRY(tap_require_same_type(node, codes, tap_qlinear_codes_input(node, 0)));
        TAP_TRY(check_quantization(node, codes + 1));
    }
    return check_quantization(node, tap_qlinear_scale_input(node));
}

static tap_status infer_in(const tap_node *node, tap_arena *arena) {
    const qlinear_params *params = node->params;
    TAP_TRY(check_inputs(node));
    tap_delegate delegate;
    TAP_TRY(tap_qlinear_delegate(node, arena, &delegate));
    tap_shape shape;
    TAP_TRY(tap_delegate_infer(&delegate, &shape));
    if (params->channels_last) {
        shape = tap_shape_stored(&shape, TAP_LAYOUT_CHANNELS_LAST);
    }
    tap_declare(node, 0, tap_input(node, tap_qlinear_codes_input(node, 0))->dtype, &shape);
    return NULL;
}

static tap_status infer(const tap_node *node) {
    tap_arena arena = {0};
    tap_status status = infer_in(node, &arena);
    tap_arena_release(&arena);
    return status;
}

static tap_status evaluate(const tap_node *node, tap_arena *scratch) {
    tap_delegate delegate;
    TAP_TRY(tap_qlinear_delegate(node, scratch, &delegate));
    for (size_t i = 0; i < delegate.input_count; i++) {
        const tap_tensor codes =
            channels_second(node, tap_input(node, tap_qlinear_codes_input(node, i)));
        const tap_quantization q = quantization_at(node, tap_qlinear_codes_input(node, i) + 1);
        tap_tensor *real_values = &delegate.inputs[i]->tensor;
        TAP_TRY(tap_tensor_allocate(real_values, scratch));
        tap_dequantize(&codes, &q, real_values);
    }
    tap_tensor result;
    TAP_TRY(tap_delegate_evaluate(&delegate, TAP_FLOAT32, scratch, &result));
    const tap_tensor codes = channels_second(node, tap_output(node, 0));
    const tap_quantization q = quantization_at(node, tap_qlinear_scale_input(node));
    tap_quantize(&result, &q, &codes);
    return NULL;
}

bool tap_is_qlinear(const tap_node *node) {
    return node->op->evaluate == evaluate;
}

bool tap_qlinear_is_channels_last(const tap_node *node) {
    return ((const qlinear_params *)node->params)->channels_last;
}

#define QLINEAR(float_op, operand_count)                                                           \
    .domain = "com.microsoft", TAP_PARAMS(qlinear_params, .axis = -1, .alpha = 0.01F),             \
    .infer = infer, .evaluate = evaluate, .detail = &(const qlinear_form) {                        \
        &(float_op), operand_count                                                                 \
    }

// Zero points may be left out in the middle of the inputs, so the shape rule checks the rest.
#define UNARY(float_op) .inputs = {2, 5}, QLINEAR(float_op, 1)
#define BINARY(float_op) .inputs = {2, 8}, QLINEAR(float_op, 2)

const tap_op tap_op_qlinear_add = {.name = "QLinearAdd", BINARY(tap_op_add)};
const tap_op tap_op_qlinear_mul = {.name = "QLinearMul", BINARY(tap_op_mul)};
const tap_op tap_op_qlinear_sigmoid = {.name = "QLinearSigmoid", UNARY(tap_op_sigmoid)};

const tap_op tap_op_qlinear_leaky_relu = {
    .name = "QLinearLeakyRelu",
    .fields = (const tap_field[]){TAP_FIELD(qlinear_params, alpha), {0}},
    UNARY(tap_op_leaky_relu),
};

static const tap_field softmax_fields[] = {
    TAP_FIELD(qlinear_params, axis),
    TAP_REQUIRED_FIELD(qlinear_params, opset),
    {0},
};

const tap_op tap_op_qlinear_softmax = {
    .name = "QLinearSoftmax",
    .fields = softmax_fields,
    UNARY(tap_op_softmax),
};

static const tap_field pool_fields[] = {
    TAP_WINDOW_FIELDS,
    TAP_FIELD(tap_window_params, ceil_mode),
    TAP_FIELD(tap_window_params, count_include_pad),
    TAP_FIELD(qlinear_params, channels_last),
    {0},
};

const tap_op tap_op_qlinear_average_pool = {
    .name = "QLinearAveragePool",
    .fields = pool_fields,
    UNARY(tap_op_average_pool),
};

const tap_op tap_op_qlinear_global_average_pool = {
    .name = "QLinearGlobalAveragePool",
    .fields = (const tap_field[]){TAP_FIELD(qlinear_params, channels_last), {0}},
    UNARY(tap_op_global_average_pool),
};

const tap_op tap_op_qlinear_concat = {
    .name = "QLinearConcat",
    .inputs = {5, TAP_ANY_NUMBER},
    .fields = (const tap_field[]){TAP_REQUIRED_FIELD(qlinear_params, axis), {0}},
    QLINEAR(tap_op_concat, 0),
};
