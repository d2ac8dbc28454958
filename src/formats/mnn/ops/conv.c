// Convolutions, depthwise or not and transposed or not.

#include "formats/mnn/ops/conv.h"

#include <math.h>

#include "formats/mnn/data.h"

// The slots of Convolution2DCommon. Each pair has the width first.
enum { PAD = 0, KERNEL = 2, STRIDE = 4, DILATION = 6, PAD_MODE = 8, GROUPS, FILTERS };
enum { HAS_RELU = 12, HAS_RELU6, PADS, OUTPUT_PADS, HAS_OUTPUT_SHAPE };

static bool has_output_shape(const tap_mnn_conv *conv) {
    return conv->kind.is_transposed && tap_table_byte(conv->common, HAS_OUTPUT_SHAPE, 0);
}

tap_status tap_mnn_start_conv(tap_mnn_emitter *e, const tap_mnn_op *op, tap_mnn_conv *conv) {
    const tap_table common = tap_table_child(op->params, TAP_MNN_CONV_COMMON);
    *conv = (tap_mnn_conv){*(const tap_mnn_conv_kind *)op->type->detail, common};
    tap_mnn_window *w = &conv->window;
    w->padding = (tap_mnn_padding)(uint8_t)tap_table_byte(common, PAD_MODE, 0);
    for (size_t i = 0; i < 2; i++) {
        w->kernel[i] = tap_table_int(common, KERNEL + 1 - i, 1);
        w->strides[i] = tap_table_int(common, STRIDE + 1 - i, 1);
        w->dilations[i] = tap_table_int(common, DILATION + 1 - i, 1);
        w->before[i] = w->after[i] = tap_table_int(common, PAD + 1 - i, 0);
    }
    TAP_TRY(tap_mnn_check_window(w));
    tap_mnn_set_pads(w, tap_mnn_int_field(e, common, PADS));
    conv->filters = tap_table_int(common, FILTERS, 0);
    conv->groups = conv->kind.is_depthwise && conv->filters > 0
                       ? conv->filters
                       : tap_max(tap_table_int(common, GROUPS, 1), 1);
    if (conv->kind.is_transposed && !conv->kind.is_depthwise && conv->groups > 1) {
        return TAP_MNN_LACKS("a transposed convolution in %d groups", (int)conv->groups);
    }
    const bool has_more_inputs = op->inputs.count > 1;
    conv->x = tap_mnn_enter_window(e, op, has_more_inputs, w);
    conv->is_product = !has_more_inputs && !conv->kind.is_transposed && conv->groups == 1;
    for (int i = 0; i < 2; i++) {
        conv->is_product &=
            tap_mnn_size(conv->x, 2 + i) == 1 && w->kernel[i] == 1 && !w->before[i] && !w->after[i];
    }
    return NULL;
}

tap_status tap_mnn_filter_shape(const tap_mnn_conv *conv, size_t count, tap_shape *shape) {
    const tap_mnn_window *w = &conv->window;
    const int64_t taps = w->kernel[0] * w->kernel[1];
    TAP_REQUIRE(conv->filters > 0 && (int64_t)count % taps == 0 &&
                    (int64_t)count / taps % conv->filters == 0,
                "its %zu weights do not fit %d filters; convert the model again", count,
                (int)conv->filters);
    const int64_t depth = (int64_t)count / taps / conv->filters;
    const bool has_depth_first = conv->kind.is_transposed && !conv->kind.is_depthwise;
    *shape = (tap_shape){conv->is_product ? 2 : 2 + (int)w->axes,
                         {has_depth_first ? depth : conv->filters,
                          has_depth_first ? conv->filters : depth, w->kernel[0], w->kernel[1]}};
    return NULL;
}

static tap_mnn_value *activate(tap_mnn_emitter *e, const tap_mnn_conv *conv, tap_mnn_value *y) {
    if (tap_table_byte(conv->common, HAS_RELU6, 0)) {
        return APPLY(e, clip, y, tap_mnn_like(e, y, 0), tap_mnn_like(e, y, 6));
    }
    return tap_table_byte(conv->common, HAS_RELU, 0) ? APPLY(e, relu, y) : y;
}

static tap_mnn_value *half_of(tap_mnn_emitter *e, tap_mnn_value *x) {
    return APPLY(e, div, x, NUMBERS(e, 2));
}

// A stride well beyond the kernel makes SAME crop, which ONNX's does not. ONNX Runtime refuses it
// with a dilation.
static bool needs_own_padding(const tap_mnn_window *w) {
    bool may = false;
    for (size_t i = 0; i < w->axes; i++) {
        may |= w->strides[i] > w->kernel[i] + 1 || w->dilations[i] > 1;
    }
    return may && w->padding == TAP_MNN_SAME;
}

tap_mnn_value *tap_mnn_convolve(tap_mnn_emitter *e, const tap_mnn_conv *conv,
                                tap_mnn_value *weights, tap_mnn_value *bias) {
    tap_mnn_value *x = conv->x;
    if (conv->is_product) {
        tap_mnn_value *y =
            APPLY_WITH(e, gemm, WITH(AN_INT("transB", 1)), APPLY(e, flatten, x), weights, bias);
        return APPLY(e, reshape, activate(e, conv, y), NUMBERS(e, 0, conv->filters, 1, 1));
    }
    tap_mnn_window w = conv->window;
    if (needs_own_padding(&w)) {
        tap_mnn_value *total = tap_mnn_same_padding(e, &w, x);
        tap_mnn_value *before = half_of(e, total);
        x = tap_mnn_pad_image(e, x, before, APPLY(e, sub, total, before), "constant", NULL);
        w.padding = TAP_MNN_VALID;
    }
    int64_t pads[4];
    return activate(
        e, conv,
        APPLY_WITH(e, conv,
                   WITH(SOME_INTS("strides", tap_mnn_each(&w, w.strides)),
                        SOME_INTS("dilations", tap_mnn_each(&w, w.dilations)),
                        AN_INT("group", conv->groups), tap_mnn_pads_attribute(&w, pads)),
                   x, weights, bias));
}

// Cuts or pads the whole result of a transposed convolution to the sizes in an NHWC shape.
static tap_mnn_value *fit_to(tap_mnn_emitter *e, const tap_mnn_window *w, tap_mnn_value *y,
                             tap_mnn_value *shape, tap_mnn_value *bias) {
    tap_mnn_value *excess =
        APPLY(e, sub, tap_mnn_sizes(e, y, 2, 4), tap_mnn_slice(e, tap_mnn_list(e, shape), 0, 1, 3));
    tap_mnn_value *cut = w->padding == TAP_MNN_SAME
                             ? half_of(e, APPLY(e, max, excess, NUMBERS(e, 0)))
                             : tap_mnn_each_of(e, w, w->before);
    y = tap_mnn_pad_image(e, y, APPLY(e, neg, cut), APPLY(e, sub, cut, excess), "constant", NULL);
    return bias ? APPLY(e, add, y, APPLY(e, reshape, bias, NUMBERS(e, -1, 1, 1))) : y;
}

static tap_mnn_value *deconvolve(tap_mnn_emitter *e, const tap_mnn_conv *conv,
                                 tap_mnn_value *weights, tap_mnn_value *bias,
                                 tap_mnn_value *shape) {
    const tap_ints given = tap_mnn_int_field(e, conv->common, OUTPUT_PADS);
    tap_mnn_window w = conv->window;
    int64_t extra[2] = {0};
    for (size_t i = 0; i < 2; i++) {
        const int64_t excess = (w.kernel[i] - 1) * w.dilations[i] + 1 - w.strides[i];
        if (shape) {
            w.before[i] = w.after[i] = 0;
        } else if (w.padding == TAP_MNN_SAME) {
            w.before[i] = tap_max(excess, 0) / 2;
            w.after[i] = tap_max(excess, 0) - w.before[i];
            extra[i] = tap_max(-excess, 0);
        } else {
            extra[i] = i < given.count ? given.at[i] : 0;
        }
    }
    w.padding = TAP_MNN_AS_GIVEN;
    int64_t pads[4];
    tap_mnn_value *y =
        APPLY_WITH(e, conv_transpose,
                   WITH(SOME_INTS("strides", tap_mnn_each(&w, w.strides)),
                        SOME_INTS("dilations", tap_mnn_each(&w, w.dilations)),
                        SOME_INTS("output_padding", tap_mnn_each(&w, extra)),
                        AN_INT("group", conv->groups), tap_mnn_pads_attribute(&w, pads)),
                   conv->x, weights, shape ? NULL : bias);
    return activate(e, conv, shape ? fit_to(e, &conv->window, y, shape, bias) : y);
}

tap_mnn_value *tap_mnn_quantize(tap_mnn_emitter *e, tap_mnn_value *x, float scale, int zero_point,
                                int low, int high) {
    if (low > INT8_MIN || high < INT8_MAX) {
        x = APPLY(e, clip, x, tap_mnn_like(e, x, (low - zero_point) * (double)scale),
                  tap_mnn_like(e, x, (high - zero_point) * (double)scale));
    }
    return APPLY(e, quantize_linear, x, tap_mnn_like(e, x, scale),
                 tap_mnn_number(e, TAP_INT8, zero_point));
}

// The slots of TensorQuantInfo.
enum { SCALE, ZERO_POINT, LOWEST, HIGHEST };

static bool is_int8_encoding(tap_table encoding) {
    const float scale = tap_table_float(encoding, SCALE, 0);
    return isnormal(scale) && scale > 0 &&
           fabsf(tap_table_float(encoding, ZERO_POINT, 0)) <= INT8_MAX + 1 &&
           fabsf(tap_table_float(encoding, LOWEST, INT8_MIN)) <= INT8_MAX + 1 &&
           fabsf(tap_table_float(encoding, HIGHEST, INT8_MAX)) <= INT8_MAX;
}

static tap_mnn_value *fake_quantize(tap_mnn_emitter *e, tap_mnn_value *x, tap_table encoding) {
    const float scale = tap_table_float(encoding, SCALE, 0);
    const int zero_point = (int)fminf(tap_table_float(encoding, ZERO_POINT, 0), INT8_MAX);
    tap_mnn_value *codes =
        tap_mnn_quantize(e, x, scale, zero_point, (int)tap_table_float(encoding, LOWEST, INT8_MIN),
                         (int)tap_table_float(encoding, HIGHEST, INT8_MAX));
    return APPLY(e, dequantize_linear, codes, tap_mnn_like(e, x, scale),
                 tap_mnn_like(e, codes, zero_point));
}

static tap_status convolution(tap_mnn_emitter *e, tap_mnn_op *op) {
    tap_mnn_conv conv;
    TAP_TRY(tap_mnn_start_conv(e, op, &conv));
    const size_t count = op->inputs.count - (has_output_shape(&conv) && op->inputs.count > 1);
    tap_mnn_value *weights = count > 1 ? tap_mnn_with_four_axes(e, op->inputs.at[1]) : NULL;
    tap_mnn_value *bias = count > 2 ? tap_mnn_flat(e, op->inputs.at[2]) : NULL;
    bool has_codes = false;
    if (!weights) {
        tap_mnn_weights stored;
        tap_shape shape;
        TAP_TRY(tap_mnn_read_weights(e, op, &stored));
        TAP_TRY(tap_mnn_filter_shape(&conv, tap_tensor_count(&stored.elements), &shape));
        weights = tap_mnn_filter(e, &stored, &shape);
        bias = tap_tensor_count(&stored.bias) ? tap_mnn_constant(e, &stored.bias) : NULL;
        has_codes = stored.runs && is_int8_encoding(op->input_encoding) &&
                    is_int8_encoding(op->output_encoding);
    }
    conv.x = has_codes ? fake_quantize(e, conv.x, op->input_encoding) : conv.x;
    tap_mnn_value *y = conv.kind.is_transposed
                           ? deconvolve(e, &conv, weights, bias, tap_mnn_input(op, count))
                           : tap_mnn_convolve(e, &conv, weights, bias);
    y = has_codes ? fake_quantize(e, y, op->output_encoding) : y;
    return tap_mnn_give(op, tap_mnn_leave_window(e, op, &conv.window, y));
}

#define KIND(...)                                                                                  \
    .detail = &(const tap_mnn_conv_kind) {                                                         \
        __VA_ARGS__                                                                                \
    }

const tap_mnn_op_type tap_mnn_conv_ops[] = {
    {12, "Convolution", convolution, 9, 1, KIND(false, false)},
    {13, "ConvolutionDepthwise", convolution, 9, 1, KIND(true, false)},
    {17, "Deconvolution", convolution, 9, 1, KIND(false, true)},
    {18, "DeconvolutionDepthwise", convolution, 9, 1, KIND(true, true)},
    {0},
};
