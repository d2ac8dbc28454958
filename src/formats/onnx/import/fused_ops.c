// What ONNX Runtime's optimiser and quantisers save.

#include <string.h>

#include "formats/onnx/import/steps.h"

static tap_status activate(tap_expansion *e, const char *name, tap_floats params, tap_value *x) {
    const tap_op *op = tap_op_find("", name);
    TAP_REQUIRE(op && op->inputs.least == 1 && !op->outputs.most && !op->bodies[0],
                "its activation '%s' is not supported; save the model with fewer optimisations",
                name);
    if (op == &tap_op_clip) {
        TAP_REQUIRE(params.count == 2, "its Clip needs two values in 'activation_params'");
        tap_become(e, op,
                   TAP_VALUES(x, tap_step_number(e, "min", params.at[0]),
                              tap_step_number(e, "max", params.at[1])));
        return NULL;
    }
    tap_become(e, op, TAP_VALUES(x));
    for (size_t i = 0; i < tap_min_size(params.count, 2); i++) {
        tap_give_float(e, i ? "beta" : "alpha", params.at[i]);
    }
    return NULL;
}

static const char *take_activation(tap_expansion *e) {
    const tap_attribute none = {"activation", TAP_ATTRIBUTE_STRING, {.string = ""}};
    const char *name = tap_take_attribute(e, none).value.string;
    return *name ? name : "Identity";
}

static tap_status fused_conv(tap_expansion *e) {
    enum { ADDEND = 3 };
    const char *activation = take_activation(e);
    const tap_floats params = tap_take_floats(e, "activation_params");
    tap_value *addend = tap_input_value(e->node, ADDEND);
    tap_value *y = tap_add_step(e, "conv", &tap_op_conv, e->node->inputs,
                                tap_min_size(e->node->input_count, ADDEND));
    return activate(e, activation, params,
                    addend ? tap_add_step(e, "sum", &tap_op_add, TAP_VALUES(y, addend)) : y);
}

// The activation's own attributes have a prefix.
static tap_status fused_gemm(tap_expansion *e) {
    static const char prefix[] = "activation_";
    const char *activation = take_activation(e);
    tap_node_proto own = {0};
    for (size_t i = e->proto->attribute_count; i-- > 0;) {
        if (strncmp(e->proto->attributes[i].name, prefix, sizeof prefix - 1) == 0) {
            tap_attribute taken = tap_take_attribute(e, e->proto->attributes[i]);
            taken.name += sizeof prefix - 1;
            TAP_APPEND(e->graph->arena, own.attributes, own.attribute_count, taken);
        }
    }
    tap_value *y = tap_add_step(e, "gemm", &tap_op_gemm, e->node->inputs, e->node->input_count);
    e->proto->attributes = own.attributes;
    e->proto->attribute_count = own.attribute_count;
    return activate(e, activation, (tap_floats){0}, y);
}

static void become_transpose(tap_expansion *e, tap_value *x, int rank, bool to_last) {
    int64_t *order = tap_expansion_checked(e, TAP_NEW(e->graph->arena, int64_t, (size_t)rank));
    if (order) {
        tap_channel_order(rank, to_last, order);
    }
    tap_become(e, &tap_op_transpose, TAP_VALUES(x));
    tap_give_attribute(
        e, (tap_attribute){"perm", TAP_ATTRIBUTE_INTS, {.ints = {order, (size_t)rank}}});
}

// Runs `op` with the channels first, on a tensor that has them last.
static tap_status between_transposes(tap_expansion *e, const tap_op *op, const tap_value *weights) {
    const tap_attribute kernel =
        tap_take_attribute(e, (tap_attribute){"kernel_shape", TAP_ATTRIBUTE_INTS, {.ints = {0}}});
    const size_t rank = kernel.value.ints.count    ? kernel.value.ints.count + 2
                        : tap_is_constant(weights) ? (size_t)weights->tensor.shape.rank
                                                   : 0;
    TAP_REQUIRE(rank > 2 && rank <= TAP_MAX_RANK,
                "attribute 'kernel_shape' is missing or too long");
    if (kernel.value.ints.count) {
        tap_give_attribute(e, kernel);
    }
    const tap_node_proto given = *e->proto;
    tap_value **inputs = e->node->inputs;
    const size_t count = e->node->input_count;
    e->proto->attributes = NULL;
    e->proto->attribute_count = 0;
    become_transpose(e, inputs[0], (int)rank, false);
    inputs[0] = tap_finish_step(e, "channels_first");
    *e->proto = given;
    become_transpose(e, tap_add_step(e, "result", op, inputs, count), (int)rank, true);
    return NULL;
}

static tap_status qlinear_conv(tap_expansion *e) {
    enum { WEIGHTS = 3 };
    e->node->op = &tap_op_qlinear_conv;
    return tap_take_int(e, "channels_last", 0)
               ? between_transposes(e, e->node->op, tap_input_value(e->node, WEIGHTS))
               : NULL;
}

static tap_status nhwc_max_pool(tap_expansion *e) {
    return between_transposes(e, &tap_op_max_pool, NULL);
}

static tap_status quantized_attention(tap_expansion *e) {
    enum {
        X,
        WEIGHTS,
        BIAS,
        X_SCALE,
        WEIGHT_SCALE,
        MASK,
        X_ZERO_POINT,
        WEIGHT_ZERO_POINT,
        PAST,
        COUNT
    };
    tap_value *in[COUNT];
    for (size_t i = 0; i < COUNT; i++) {
        in[i] = tap_input_value(e->node, i);
    }
    const tap_node_proto given = *e->proto;
    e->proto->attributes = NULL;
    e->proto->attribute_count = 0;
    const tap_op *dequantize = &tap_op_dequantize_linear;
    tap_value *x =
        tap_add_step(e, "reals", dequantize, TAP_VALUES(in[X], in[X_SCALE], in[X_ZERO_POINT]));
    tap_value *weights = tap_add_step(
        e, "weights", dequantize, TAP_VALUES(in[WEIGHTS], in[WEIGHT_SCALE], in[WEIGHT_ZERO_POINT]));
    *e->proto = given;
    tap_become(e, &tap_op_microsoft_attention,
               TAP_VALUES(x, weights, in[BIAS], in[MASK], in[PAST]));
    return NULL;
}

// The numbers that bitsandbytes' FP4 and NF4 codes stand for.
static const float bnb4_levels[2][16] = {
    {0, 1.0F / 192, 2.0F / 3, 1, 1.0F / 3, 0.5F, 1.0F / 6, 0.25F, 0, -1.0F / 192, -2.0F / 3, -1,
     -1.0F / 3, -0.5F, -1.0F / 6, -0.25F},
    {-1, -0.6961928F, -0.52507305F, -0.3949175F, -0.28444138F, -0.18477343F, -0.091050036F, 0,
     0.0795803F, 0.1609302F, 0.2461123F, 0.33791524F, 0.44070983F, 0.562617F, 0.72295684F, 1},
};

// The levels are unevenly spaced, which no integer kernel allows, so the weights become floats.
static tap_status matmul_bnb4(tap_expansion *e) {
    const tap_value *codes = tap_input_value(e->node, 1);
    const tap_value *peaks = tap_input_value(e->node, 2);
    const tap_shape shape = {2, {tap_take_int(e, "K", -1), tap_take_int(e, "N", -1)}};
    const int64_t block = tap_take_int(e, "block_size", 0);
    const int64_t kind = tap_take_int(e, "quant_type", -1);
    tap_take_int(e, "training_mode", 0);
    TAP_TRY_IN(tap_shape_check(&shape), "attributes 'K' and 'N'");
    TAP_REQUIRE(tap_is_constant(codes) && tap_is_constant(peaks) && tap_take_int(e, "transB", 1),
                "only constant weights with 'transB' at 1 are supported; export it for inference");
    const size_t count = tap_shape_count(&shape);
    TAP_REQUIRE(block > 0 && (kind == 0 || kind == 1) && codes->tensor.dtype == TAP_UINT8 &&
                    tap_tensor_count(&codes->tensor) == tap_divide_up(count, 2) &&
                    tap_tensor_count(&peaks->tensor) == tap_divide_up(count, (size_t)block),
                "'%s' and '%s' do not match its attributes", codes->name, peaks->name);
    tap_value *weights = tap_graph_add_constant(e->graph, e->node, "weights", TAP_VALUE_WEIGHT,
                                                peaks->tensor.dtype, &shape);
    TAP_CHECK_ALLOC(weights);
    const size_t depth = (size_t)shape.dims[0];
    for (size_t i = 0; i < count; i++) {
        const int code = ((const uint8_t *)codes->tensor.data)[i / 2] >> (i % 2 ? 0 : 4) & 0xF;
        tap_set_real(&weights->tensor, i % depth * (size_t)shape.dims[1] + i / depth,
                     bnb4_levels[kind][code] * tap_real_at(&peaks->tensor, i / (size_t)block));
    }
    tap_become(e, &tap_op_matmul, TAP_VALUES(e->node->inputs[0], weights));
    return NULL;
}

const tap_expansion_rule tap_fused_op_rules[] = {
    {"FusedConv", fused_conv},
    {"FusedGemm", fused_gemm},
    {"MatMulBnb4", matmul_bnb4},
    {"NhwcMaxPool", nhwc_max_pool},
    {"QAttention", quantized_attention},
    {"QLinearConv", qlinear_conv},
    {0},
};
