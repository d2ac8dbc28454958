// The int8 ops of old files. Each becomes a float op between DequantizeLinear and QuantizeLinear,
// which backends run on the codes. The ops hold their own scales, so every tensor's is 1.

#include "formats/mnn/data.h"
#include "formats/mnn/ops/conv.h"

// The slots of QuantizedFloatParam.
enum { WEIGHTS, BIAS, SUM_SCALES, SCALES, ZERO_POINT = 6, OUTPUT_ZERO_POINT, LOWEST, HIGHEST };
enum { REAL_ZERO_POINTS = 12 };

// ONNX rounds a tie to even. Being larger by this factor takes it away from zero, as in MNN.
#define PAST_TIES (1 + 0x1p-22)

static tap_mnn_value *numbers_in(tap_mnn_emitter *e, tap_table table, size_t slot, double factor) {
    const tap_tensor stored = tap_mnn_inline_vector(e, table, slot, TAP_FLOAT32);
    tap_tensor own = tap_tensor_plain(TAP_FLOAT32, &stored.shape);
    own.data = TAP_NEW(e->lasting, float, tap_tensor_count(&stored));
    for (size_t i = 0; own.data && i < tap_tensor_count(&own); i++) {
        tap_set_real(&own, i, tap_real_at(&stored, i) * factor);
    }
    return tap_mnn_constant(e, &own);
}

// Multiplies by one scale, or by one for each channel of `like`.
static tap_mnn_value *scaled(tap_mnn_emitter *e, tap_mnn_value *x, tap_mnn_value *like,
                             tap_table table, double factor) {
    tap_mnn_value *scales = numbers_in(e, table, SCALES, factor);
    if (tap_mnn_count(scales) > 0 && tap_tensor_is_uniform(&scales->value.tensor)) {
        scales = tap_mnn_like(e, x, tap_real_at(&scales->value.tensor, 0));
    }
    return APPLY(e, mul, x, tap_mnn_by_channel(e, scales, like));
}

static tap_mnn_value *as_floats(tap_mnn_emitter *e, tap_mnn_value *codes) {
    return APPLY(e, dequantize_linear, codes, tap_mnn_number(e, TAP_FLOAT32, 1),
                 tap_mnn_like(e, codes, 0));
}

static tap_mnn_value *as_codes(tap_mnn_emitter *e, tap_mnn_value *x, tap_table table) {
    return tap_mnn_quantize(e, x, 1, 0, tap_table_byte(table, LOWEST, INT8_MIN),
                            tap_table_byte(table, HIGHEST, INT8_MAX));
}

static tap_mnn_value *shifted(tap_mnn_emitter *e, tap_mnn_value *x, tap_table table,
                              double factor) {
    const tap_vector real = tap_table_vector(table, REAL_ZERO_POINTS, sizeof(float));
    const double zero_point =
        real.count ? tap_vector_float(real, 0) : (float)tap_table_byte(table, ZERO_POINT, 0);
    return zero_point == 0 ? x : APPLY(e, add, x, tap_mnn_like(e, x, zero_point * factor));
}

static tap_status float_to_int8(tap_mnn_emitter *e, tap_mnn_op *op) {
    tap_mnn_value *x = op->inputs.at[0];
    x = shifted(e, scaled(e, x, x, op->params, PAST_TIES), op->params, PAST_TIES);
    return tap_mnn_give(op, as_codes(e, x, op->params));
}

static tap_status int8_to_float(tap_mnn_emitter *e, tap_mnn_op *op) {
    tap_mnn_value *codes = op->inputs.at[0];
    tap_mnn_value *centred = shifted(e, as_floats(e, codes), op->params, -1);
    return tap_mnn_give(op, scaled(e, centred, codes, op->params, 1));
}

static tap_status convolution(tap_mnn_emitter *e, tap_mnn_op *op) {
    const tap_table own = tap_table_child(op->params, TAP_MNN_CONV_INT8);
    const tap_tensor codes = tap_mnn_inline_vector(e, own, WEIGHTS, TAP_INT8);
    const tap_tensor sums = tap_mnn_inline_vector(e, own, BIAS, TAP_INT32);
    TAP_REQUIRE(tap_tensor_count(&codes), "it has no weights in the old form, as in a file that is "
                                          "only for benchmarks; convert the model again");
    if (tap_table_byte(own, ZERO_POINT, 0) || tap_table_byte(own, OUTPUT_ZERO_POINT, 0)) {
        return TAP_MNN_LACKS("%s", "a zero point other than 0");
    }
    tap_mnn_conv conv;
    tap_shape shape;
    TAP_TRY(tap_mnn_start_conv(e, op, &conv));
    conv.is_product = false;
    TAP_TRY(tap_mnn_filter_shape(&conv, tap_tensor_count(&codes), &shape));
    tap_mnn_value *scales = numbers_in(e, own, SUM_SCALES, PAST_TIES);
    const tap_mnn_attributes by_filter = WITH(AN_INT("axis", 0));
    tap_mnn_value *weights =
        APPLY_WITH(e, dequantize_linear, by_filter, tap_mnn_shaped(e, codes, &shape), scales);
    tap_mnn_value *bias = tap_tensor_count(&sums) ? APPLY_WITH(e, dequantize_linear, by_filter,
                                                               tap_mnn_constant(e, &sums), scales)
                                                  : NULL;
    conv.x = as_floats(e, conv.x);
    tap_mnn_value *y = as_codes(e, tap_mnn_convolve(e, &conv, weights, bias), own);
    return tap_mnn_give(op, tap_mnn_leave_window(e, op, &conv.window, y));
}

static tap_status sum(tap_mnn_emitter *e, tap_mnn_op *op) {
    enum { KIND, FIRST_INPUT, OUTPUT = 3, SUM = 1 };
    if (tap_table_byte(op->params, KIND, 0) != SUM) {
        return TAP_MNN_LACKS("%s", "anything but a sum");
    }
    tap_mnn_value *terms[2];
    for (size_t i = 0; i < TAP_COUNT_OF(terms); i++) {
        tap_mnn_value *codes = op->inputs.at[i];
        terms[i] =
            scaled(e, as_floats(e, codes), codes, tap_table_child(op->params, FIRST_INPUT + i), 1);
    }
    const tap_table output = tap_table_child(op->params, OUTPUT);
    tap_mnn_value *y =
        scaled(e, APPLY(e, add, terms[0], terms[1]), op->inputs.at[0], output, PAST_TIES);
    return tap_mnn_give(op, as_codes(e, y, output));
}

const tap_mnn_op_type tap_mnn_int8_ops[] = {
    {517, "FloatToInt8", float_to_int8, 74, 1},
    {514, "Int8ToFloat", int8_to_float, 74, 1},
    {513, "ConvInt8", convolution, 9, 1, .detail = &(const tap_mnn_conv_kind){false}},
    {515, "DepthwiseConvInt8", convolution, 9, 1, .detail = &(const tap_mnn_conv_kind){true}},
    {518, "EltwiseInt8", sum, 76, 2},
    {0},
};
