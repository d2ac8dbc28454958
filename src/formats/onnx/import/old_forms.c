// The ops that ONNX has withdrawn, and old forms of today's.

#include <string.h>

#include "formats/onnx/import/steps.h"

static tap_status image_scaler(tap_expansion *e) {
    const tap_floats bias = tap_take_floats(e, "bias");
    tap_value *scale = tap_step_number(e, "scale", tap_take_float(e, "scale", 1));
    tap_become(e, &tap_op_mul, TAP_VALUES(e->node->inputs[0], scale));
    if (bias.count) {
        const tap_shape shape = {3, {(int64_t)bias.count, 1, 1}};
        tap_become(e, &tap_op_add,
                   TAP_VALUES(tap_finish_step(e, "scaled"),
                              tap_step_constant(e, "bias", TAP_FLOAT32, &shape, bias.at)));
    }
    return NULL;
}

static tap_status affine(tap_expansion *e) {
    tap_value *alpha = tap_step_number(e, "alpha", tap_take_float(e, "alpha", 1));
    tap_value *beta = tap_step_number(e, "beta", tap_take_float(e, "beta", 0));
    tap_become(
        e, &tap_op_add,
        TAP_VALUES(tap_add_step(e, "scaled", &tap_op_mul, TAP_VALUES(e->node->inputs[0], alpha)),
                   beta));
    return NULL;
}

static tap_status scale(tap_expansion *e) {
    tap_become(
        e, &tap_op_mul,
        TAP_VALUES(e->node->inputs[0], tap_step_number(e, "scale", tap_take_float(e, "scale", 1))));
    return NULL;
}

// alpha * op(beta * x)
static tap_status stretched(tap_expansion *e, const tap_op *op) {
    tap_value *alpha = tap_step_number(e, "alpha", tap_take_float(e, "alpha", 1));
    tap_value *beta = tap_step_number(e, "beta", tap_take_float(e, "beta", 1));
    tap_value *x = tap_add_step(e, "scaled", &tap_op_mul, TAP_VALUES(e->node->inputs[0], beta));
    tap_become(e, &tap_op_mul, TAP_VALUES(tap_add_step(e, "activated", op, TAP_VALUES(x)), alpha));
    return NULL;
}

static tap_status scaled_tanh(tap_expansion *e) {
    return stretched(e, &tap_op_tanh);
}

static tap_status parametric_softplus(tap_expansion *e) {
    return stretched(e, &tap_op_softplus);
}

// `border` is (left, top, right, bottom). `scale` is a height and width in place of the last two.
static tap_status crop(tap_expansion *e) {
    const tap_ints border =
        tap_take_attribute(e, (tap_attribute){"border", TAP_ATTRIBUTE_INTS, {.ints = {0}}})
            .value.ints;
    const tap_ints size =
        tap_take_attribute(e, (tap_attribute){"scale", TAP_ATTRIBUTE_INTS, {.ints = {0}}})
            .value.ints;
    TAP_REQUIRE(border.count == 4 && (!size.count || size.count == 2),
                "attribute 'border' needs four values, and 'scale' two or none");
    int64_t starts[2];
    int64_t ends[2];
    for (size_t i = 0; i < 2; i++) {
        const int64_t after = tap_clamp(border.at[3 - i], 0, INT32_MAX);
        starts[i] = tap_clamp(border.at[1 - i], 0, INT32_MAX);
        ends[i] = size.count ? starts[i] + tap_clamp(size.at[i], 0, INT32_MAX)
                  : after    ? -after
                             : INT32_MAX;
    }
    const tap_shape pair = {1, {2}};
    tap_become(e, &tap_op_slice,
               TAP_VALUES(e->node->inputs[0],
                          tap_step_constant(e, "starts", TAP_INT64, &pair, starts),
                          tap_step_constant(e, "ends", TAP_INT64, &pair, ends),
                          tap_step_constant(e, "axes", TAP_INT64, &pair, (int64_t[]){2, 3})));
    return NULL;
}

// Before opset 7, `axis` is where the second operand's first axis lies in the first.
static void broadcast_from(tap_expansion *e, int64_t axis) {
    static const int64_t ones[TAP_MAX_RANK] = {1, 1, 1, 1, 1, 1, 1, 1};
    const tap_op *op = e->node->op;
    tap_value *a = e->node->inputs[0];
    tap_value *b = e->node->inputs[1];
    tap_value *sizes = tap_add_step(e, "sizes", &tap_op_shape, TAP_VALUES(b));
    tap_give_int(e, "axis", 0);
    sizes =
        tap_add_step(e, "padded", &tap_op_concat,
                     TAP_VALUES(sizes, tap_step_constant(e, "ones", TAP_INT64,
                                                         &(tap_shape){1, {TAP_MAX_RANK}}, ones)));
    tap_give_int(e, "start", axis);
    tap_value *rank =
        tap_add_step(e, "rank", &tap_op_shape,
                     TAP_VALUES(tap_add_step(e, "spanned", &tap_op_shape, TAP_VALUES(a))));
    tap_value *start =
        tap_step_constant(e, "start", TAP_INT64, &(tap_shape){1, {1}}, &(int64_t){0});
    sizes = tap_add_step(e, "shape", &tap_op_slice, TAP_VALUES(sizes, start, rank));
    tap_become(e, op,
               TAP_VALUES(a, tap_add_step(e, "aligned", &tap_op_reshape, TAP_VALUES(b, sizes))));
}

// With `spatial = 0` the statistics may have one value for each position in a sample.
static void normalise_each_position(tap_expansion *e) {
    enum { X, GAIN, BIAS, MEAN, VARIANCE };
    tap_value *const *in = e->node->inputs;
    tap_value *epsilon = tap_step_number(e, "epsilon", tap_take_float(e, "epsilon", 1e-5F));
    tap_take_float(e, "momentum", 0);
    tap_value *deviation = tap_add_step(
        e, "deviation", &tap_op_sqrt,
        TAP_VALUES(tap_add_step(e, "padded", &tap_op_add, TAP_VALUES(in[VARIANCE], epsilon))));
    tap_value *factor = tap_add_step(e, "factor", &tap_op_div, TAP_VALUES(in[GAIN], deviation));
    tap_value *centred = tap_add_step(e, "centred", &tap_op_sub, TAP_VALUES(in[X], in[MEAN]));
    tap_become(
        e, &tap_op_add,
        TAP_VALUES(tap_add_step(e, "scaled", &tap_op_mul, TAP_VALUES(centred, factor)), in[BIAS]));
}

static void scale_height_and_width(tap_expansion *e) {
    const float scales[] = {1, 1, tap_take_float(e, "height_scale", 0),
                            tap_take_float(e, "width_scale", 0)};
    if (scales[2] != 0) {
        tap_become(e, e->node->op,
                   TAP_VALUES(e->node->inputs[0], tap_step_constant(e, "scales", TAP_FLOAT32,
                                                                    &(tap_shape){1, {4}}, scales)));
    }
}

static bool has_all_inputs(const tap_node *node, size_t count) {
    bool has = node->input_count == count;
    for (size_t i = 0; has && i < count; i++) {
        has = node->inputs[i];
    }
    return has;
}

void tap_expand_old_form(tap_expansion *e, int64_t opset) {
    const tap_node *node = e->node;
    if (opset < 7 && has_all_inputs(node, 2) && tap_take_int(e, "broadcast", 0) &&
        node->op != &tap_op_gemm) {
        const int64_t axis = tap_take_int(e, "axis", INT64_MIN);
        if (axis != INT64_MIN) {
            broadcast_from(e, axis);
        }
    } else if (opset < 7 && node->op == &tap_op_prelu && has_all_inputs(node, 2) &&
               tap_input(node, 1)->shape.rank == 1 && tap_input(node, 1)->shape.dims[0] != 1) {
        broadcast_from(e, 1); // a list has a slope for each channel
    } else if (opset < 7 && strcmp(e->proto->op, "Upsample") == 0 && has_all_inputs(node, 1)) {
        scale_height_and_width(e);
    } else if (opset >= 7 && opset < 9 && node->op == &tap_op_batch_norm &&
               has_all_inputs(node, 5) && tap_input(node, 1)->shape.rank > 1 &&
               !tap_take_int(e, "spatial", 1)) {
        normalise_each_position(e);
    }
}

const tap_expansion_rule tap_withdrawn_op_rules[] = {
    {"Affine", affine},
    {"Crop", crop},
    {"ImageScaler", image_scaler},
    {"ParametricSoftplus", parametric_softplus},
    {"Scale", scale},
    {"ScaledTanh", scaled_tanh},
    {0},
};
