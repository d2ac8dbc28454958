// Matrix products and convolutions of 8-bit codes. Each takes the zero points from its operands,
// has the float op sum them, which in double is exact, and then scales the sums as it must.

#include "ops/quantized/integer_product.h"

#include "ops/delegate.h"
#include "ops/layers/matmul.h"
#include "ops/layers/window.h"
#include "ops/quantized/quantization.h"

typedef tap_product_role role;

enum { MOST_INPUTS = 9 };

// The `detail` of such an op.
typedef struct product_form {
    const tap_op *op;
    role roles[MOST_INPUTS]; // of each input
    bool has_row_vectors;    // a vector that belongs to A or Y has an element for each row
    bool quantizes_a;        // A is given as float values
} product_form;

// A node's inputs by role. Those that it has are shaped to broadcast to what they apply to.
typedef struct product {
    const product_form *form;
    const void *params;
    size_t inputs[TAP_ROLE_COUNT]; // past the node's inputs if it lacks one
    bool has[TAP_ROLE_COUNT];
    tap_value values[TAP_ROLE_COUNT];
} product;

static const tap_tensor *part(const product *p, role r) {
    return p->has[r] ? &p->values[r].tensor : NULL;
}

// For a role's vector, how many axes follow the one along which it lies.
static int axes_after(const product *p, role r) {
    if (p->form->op == &tap_op_conv) {
        const int rank = p->values[TAP_ROLE_B].tensor.shape.rank;
        return r == TAP_ROLE_B_ZERO_POINT ? rank - 1 : rank - 2;
    }
    if (p->form->op == &tap_op_gemm) {
        const tap_gemm_params *params = p->params;
        return r == TAP_ROLE_B_ZERO_POINT && params->transB;
    }
    const bool is_of_rows = r == TAP_ROLE_A_SCALE || r == TAP_ROLE_A_ZERO_POINT ||
                            r == TAP_ROLE_Y_SCALE || r == TAP_ROLE_Y_ZERO_POINT;
    return p->form->has_row_vectors && is_of_rows;
}

static void gather_inputs(const tap_node *node, product *p) {
    *p = (product){.form = node->op->detail, .params = node->params};
    for (role r = TAP_ROLE_A; r < TAP_ROLE_COUNT; r++) {
        p->inputs[r] = node->input_count;
    }
    for (size_t i = 0; i < node->input_count; i++) {
        if (node->inputs[i]) {
            const role r = p->form->roles[i];
            p->inputs[r] = i;
            p->has[r] = true;
            p->values[r] = *node->inputs[i];
        }
    }
    for (role r = TAP_ROLE_A; r < TAP_ROLE_COUNT; r++) {
        tap_tensor *tensor = &p->values[r].tensor;
        if (p->has[r] && r != TAP_ROLE_A && r != TAP_ROLE_B) {
            tensor->shape.rank = tap_tensor_count(tensor) == 1 ? 0 : tensor->shape.rank;
            tap_align_vector(tensor, axes_after(p, r));
        }
    }
}

// The shape against which the scales broadcast: a product with a vector regains the axis it lost.
static tap_shape full_shape(const product *p, tap_shape shape) {
    if (p->values[TAP_ROLE_B].tensor.shape.rank == 1) {
        shape.dims[shape.rank++] = 1;
    }
    if (p->values[TAP_ROLE_A].tensor.shape.rank == 1) {
        shape.dims[shape.rank] = shape.dims[shape.rank - 1];
        shape.dims[shape.rank - 1] = 1;
        shape.rank++;
    }
    return shape;
}

static tap_status require_fit(const product *p, role r, const tap_shape *shape) {
    const tap_shape *own = &p->values[r].tensor.shape;
    bool fits = own->rank <= shape->rank;
    for (int back = 1; fits && back <= own->rank; back++) {
        const int64_t size = own->dims[own->rank - back];
        fits = size == 1 || size == shape->dims[shape->rank - back];
    }
    TAP_REQUIRE(fits, "'%s' is read as %s, which does not broadcast to %s", p->values[r].name,
                tap_shape_text(own).chars, tap_shape_text(shape).chars);
    return NULL;
}

static tap_status check_types(const tap_node *node, const product *p) {
    const size_t *at = p->inputs;
    TAP_TRY(p->form->quantizes_a ? tap_require_floats(node, at[TAP_ROLE_A])
                                 : tap_require_byte_codes(node, at[TAP_ROLE_A]));
    TAP_TRY(tap_require_byte_codes(node, at[TAP_ROLE_B]));
    TAP_TRY(tap_require_same_type(node, at[TAP_ROLE_A_ZERO_POINT], at[TAP_ROLE_A]));
    TAP_TRY(tap_require_same_type(node, at[TAP_ROLE_B_ZERO_POINT], at[TAP_ROLE_B]));
    TAP_TRY(tap_require_floats(node, at[TAP_ROLE_A_SCALE]));
    TAP_TRY(tap_require_floats(node, at[TAP_ROLE_B_SCALE]));
    TAP_TRY(tap_require_floats(node, at[TAP_ROLE_Y_SCALE]));
    TAP_REQUIRE(p->has[TAP_ROLE_Y_SCALE] == p->has[TAP_ROLE_Y_ZERO_POINT],
                "'%s' needs both a scale and a zero point, or neither", node->outputs[0]->name);
    return tap_require_byte_codes(node, at[TAP_ROLE_Y_ZERO_POINT]);
}

static tap_dtype output_type(const product *p) {
    if (p->has[TAP_ROLE_Y_ZERO_POINT]) {
        return part(p, TAP_ROLE_Y_ZERO_POINT)->dtype;
    }
    return p->has[TAP_ROLE_B_SCALE] ? part(p, TAP_ROLE_B_SCALE)->dtype : TAP_INT32;
}

static tap_status infer(const tap_node *node) {
    product p;
    gather_inputs(node, &p);
    TAP_TRY(check_types(node, &p));
    tap_value a = tap_float_stand_in(&p.values[TAP_ROLE_A]);
    tap_value b = tap_float_stand_in(&p.values[TAP_ROLE_B]);
    const tap_delegate sum = {p.form->op, p.params, (tap_value *[]){&a, &b}, 2};
    tap_shape shape;
    TAP_TRY(tap_delegate_infer(&sum, &shape));
    if (p.form->op == &tap_op_conv) {
        TAP_TRY(tap_require_count(node, p.inputs[TAP_ROLE_A_SCALE], 1));
        TAP_TRY(tap_require_count(node, p.inputs[TAP_ROLE_A_ZERO_POINT], 1));
    }
    TAP_TRY(require_fit(&p, TAP_ROLE_A_ZERO_POINT, &a.tensor.shape));
    TAP_TRY(require_fit(&p, TAP_ROLE_B_ZERO_POINT, &b.tensor.shape));
    const tap_shape full = full_shape(&p, shape);
    static const role applied[] = {TAP_ROLE_A_SCALE,      TAP_ROLE_B_SCALE,  TAP_ROLE_Y_SCALE,
                                   TAP_ROLE_Y_ZERO_POINT, TAP_ROLE_SUM_BIAS, TAP_ROLE_REAL_BIAS};
    for (size_t i = 0; i < TAP_COUNT_OF(applied); i++) {
        TAP_TRY(require_fit(&p, applied[i], &full));
    }
    tap_declare(node, 0, output_type(&p), &shape);
    return NULL;
}

const tap_op *tap_summing_op(const tap_node *node) {
    return node->op->infer == infer ? ((const product_form *)node->op->detail)->op : NULL;
}

tap_value *tap_input_in_role(const tap_node *node, tap_product_role wanted) {
    const product_form *form = node->op->detail;
    for (size_t i = 0; i < node->input_count; i++) {
        if (form->roles[i] == wanted) {
            return node->inputs[i];
        }
    }
    return NULL;
}

static tap_status add_part(product *p, role r, tap_dtype dtype, const tap_shape *shape,
                           tap_arena *scratch) {
    p->has[r] = true;
    p->values[r].tensor = tap_tensor_plain(dtype, shape);
    return tap_tensor_allocate(&p->values[r].tensor, scratch);
}

static tap_status quantize_a(product *p, tap_arena *scratch) {
    const tap_tensor real_values = *part(p, TAP_ROLE_A);
    TAP_TRY(add_part(p, TAP_ROLE_A, TAP_UINT8, &real_values.shape, scratch));
    TAP_TRY(add_part(p, TAP_ROLE_A_SCALE, TAP_FLOAT32, &(tap_shape){0}, scratch));
    TAP_TRY(add_part(p, TAP_ROLE_A_ZERO_POINT, TAP_UINT8, &(tap_shape){0}, scratch));
    tap_choose_quantization(&real_values, part(p, TAP_ROLE_A_SCALE),
                            part(p, TAP_ROLE_A_ZERO_POINT));
    const tap_quantization q =
        tap_quantization_of(part(p, TAP_ROLE_A_SCALE), part(p, TAP_ROLE_A_ZERO_POINT));
    tap_quantize(&real_values, &q, part(p, TAP_ROLE_A));
    return NULL;
}

static tap_status center(const product *p, role codes, role zero_point, tap_arena *scratch,
                         tap_value *centered) {
    *centered = tap_float_stand_in(&p->values[codes]);
    TAP_TRY(tap_tensor_allocate(&centered->tensor, scratch));
    const tap_quantization q = tap_quantization_of(NULL, part(p, zero_point));
    tap_dequantize(&p->values[codes].tensor, &q, &centered->tensor);
    return NULL;
}

// A role's value for each element of `shape`. NULL if memory runs out.
static const double *spread(const product *p, role r, double absent, const tap_shape *shape,
                            tap_arena *scratch) {
    tap_tensor scalar = tap_tensor_plain(TAP_FLOAT64, &(tap_shape){0});
    scalar.data = &absent;
    return tap_broadcast_doubles(p->has[r] ? part(p, r) : &scalar, shape, scratch);
}

// The scales are combined before they are applied, as an integer kernel would have them.
static tap_status scale_sums(const product *p, float alpha, const tap_tensor *sums,
                             tap_arena *scratch) {
    const double *a_scale = spread(p, TAP_ROLE_A_SCALE, 1, &sums->shape, scratch);
    const double *b_scale = spread(p, TAP_ROLE_B_SCALE, 1, &sums->shape, scratch);
    const double *y_scale = spread(p, TAP_ROLE_Y_SCALE, 1, &sums->shape, scratch);
    const double *sum_bias = spread(p, TAP_ROLE_SUM_BIAS, 0, &sums->shape, scratch);
    const double *real_bias = spread(p, TAP_ROLE_REAL_BIAS, 0, &sums->shape, scratch);
    TAP_CHECK_ALLOC(a_scale && b_scale && y_scale && sum_bias && real_bias);
    double *values = sums->data;
    const size_t count = tap_tensor_count(sums);
    for (size_t i = 0; i < count; i++) {
        const float scale = alpha * (float)a_scale[i] * (float)b_scale[i] / (float)y_scale[i];
        values[i] = (float)(values[i] + sum_bias[i]) * scale + (float)real_bias[i];
    }
    return NULL;
}

static tap_status evaluate(const tap_node *node, tap_arena *scratch) {
    product p;
    gather_inputs(node, &p);
    if (p.form->quantizes_a) {
        TAP_TRY(quantize_a(&p, scratch));
    }
    tap_value a;
    tap_value b;
    TAP_TRY(center(&p, TAP_ROLE_A, TAP_ROLE_A_ZERO_POINT, scratch, &a));
    TAP_TRY(center(&p, TAP_ROLE_B, TAP_ROLE_B_ZERO_POINT, scratch, &b));
    tap_delegate sum = {p.form->op, p.params, (tap_value *[]){&a, &b}, 2};
    tap_gemm_params unscaled;
    float alpha = 1;
    if (sum.op == &tap_op_gemm) { // its alpha applies to the bias too
        unscaled = *(const tap_gemm_params *)p.params;
        alpha = unscaled.alpha;
        unscaled.alpha = 1;
        sum.params = &unscaled;
    }
    tap_tensor sums;
    TAP_TRY(tap_delegate_evaluate(&sum, TAP_FLOAT64, scratch, &sums));
    tap_tensor y = *tap_output(node, 0);
    y.shape = sums.shape = full_shape(&p, sums.shape);
    if (p.has[TAP_ROLE_B_SCALE]) {
        TAP_TRY(scale_sums(&p, alpha, &sums, scratch));
    }
    if (p.has[TAP_ROLE_Y_ZERO_POINT]) {
        const tap_quantization q = tap_quantization_of(NULL, part(&p, TAP_ROLE_Y_ZERO_POINT));
        tap_quantize(&sums, &q, &y);
    } else {
        tap_set_doubles(&y, sums.data);
    }
    return NULL;
}

static double flops(const tap_node *node) {
    product p;
    gather_inputs(node, &p);
    const tap_shape *a = &p.values[TAP_ROLE_A].tensor.shape;
    const tap_shape *b = &p.values[TAP_ROLE_B].tensor.shape;
    const tap_shape *y = &tap_output(node, 0)->shape;
    return p.form->op == &tap_op_conv ? tap_conv_shape_flops(b, y)
                                      : tap_matmul_shape_flops(a, b, y);
}

#define PRODUCT(...)                                                                               \
    .infer = infer, .evaluate = evaluate, .flops = flops, .detail = &(const product_form) {        \
        __VA_ARGS__                                                                                \
    }
#define MATMUL(...)                                                                                \
    TAP_PARAMS(tap_gemm_params, .alpha = 1, .beta = 1), PRODUCT(.op = &tap_op_matmul, __VA_ARGS__)
#define CONV(...)                                                                                  \
    .fields = conv_fields, TAP_PARAMS(tap_window_params, .group = 1),                              \
    PRODUCT(.op = &tap_op_conv, __VA_ARGS__)
#define BOTH_OPERANDS                                                                              \
    TAP_ROLE_A, TAP_ROLE_A_SCALE, TAP_ROLE_A_ZERO_POINT, TAP_ROLE_B, TAP_ROLE_B_SCALE,             \
        TAP_ROLE_B_ZERO_POINT

static const tap_field conv_fields[] = {
    TAP_WINDOW_FIELDS,
    TAP_FIELD(tap_window_params, group),
    {0},
};

static const tap_field gemm_fields[] = {
    TAP_FIELD(tap_gemm_params, alpha),
    TAP_FIELD(tap_gemm_params, transA),
    TAP_FIELD(tap_gemm_params, transB),
    {0},
};

const tap_op tap_op_conv_integer = {
    .name = "ConvInteger",
    .inputs = {2, 4},
    CONV(.roles = {TAP_ROLE_A, TAP_ROLE_B, TAP_ROLE_A_ZERO_POINT, TAP_ROLE_B_ZERO_POINT}),
};

const tap_op tap_op_qlinear_conv = {
    .name = "QLinearConv",
    .inputs = {8, 9},
    CONV(.roles = {BOTH_OPERANDS, TAP_ROLE_Y_SCALE, TAP_ROLE_Y_ZERO_POINT, TAP_ROLE_SUM_BIAS}),
};

const tap_op tap_op_matmul_integer = {
    .name = "MatMulInteger",
    .inputs = {2, 4},
    MATMUL(.roles = {TAP_ROLE_A, TAP_ROLE_B, TAP_ROLE_A_ZERO_POINT, TAP_ROLE_B_ZERO_POINT},
           .has_row_vectors = true),
};

const tap_op tap_op_qlinear_matmul = {
    .name = "QLinearMatMul",
    .inputs = {8, 8},
    MATMUL(.roles = {BOTH_OPERANDS, TAP_ROLE_Y_SCALE, TAP_ROLE_Y_ZERO_POINT},
           .has_row_vectors = true),
};

const tap_op tap_op_matmul_integer_to_float = {
    .name = "MatMulIntegerToFloat",
    .domain = "com.microsoft",
    .inputs = {4, 7},
    MATMUL(.roles = {TAP_ROLE_A, TAP_ROLE_B, TAP_ROLE_A_SCALE, TAP_ROLE_B_SCALE,
                     TAP_ROLE_A_ZERO_POINT, TAP_ROLE_B_ZERO_POINT, TAP_ROLE_REAL_BIAS}),
};

const tap_op tap_op_dynamic_quantize_matmul = {
    .name = "DynamicQuantizeMatMul",
    .domain = "com.microsoft",
    .inputs = {3, 5},
    MATMUL(.roles = {TAP_ROLE_A, TAP_ROLE_B, TAP_ROLE_B_SCALE, TAP_ROLE_B_ZERO_POINT,
                     TAP_ROLE_REAL_BIAS},
           .quantizes_a = true),
};

const tap_op tap_op_qgemm = {
    .name = "QGemm",
    .domain = "com.microsoft",
    .inputs = {6, 9},
    .fields = gemm_fields,
    TAP_PARAMS(tap_gemm_params, .alpha = 1, .beta = 1),
    PRODUCT(.op = &tap_op_gemm,
            .roles = {BOTH_OPERANDS, TAP_ROLE_SUM_BIAS, TAP_ROLE_Y_SCALE, TAP_ROLE_Y_ZERO_POINT}),
};
