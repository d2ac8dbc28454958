#include "backends/qnn/builder/bias.h"

#include <math.h>

#include "backends/qnn/builder/emit.h"
#include "backends/qnn/workarounds/workarounds.h"
#include "ops/quantized/linear.h"
#include "ops/quantized/weights.h"

// HTP adds the bias to its integer sums as it is, so its scale must be theirs.
static tap_status add_fixed_bias(tap_qnn_builder *b, const tap_qnn_scales *quant,
                                 const tap_tensor *real_values, const tap_storage *input,
                                 tap_value **values) {
    const bool is_per_channel = quant->bits;
    const float *by_channel = quant->multiples ? quant->channel_values : quant->values;
    const size_t count = tap_tensor_count(real_values);
    const tap_value *bias = tap_input_value(b->node, 2);
    const bool keeps_scale =
        tap_is_dequantized_constant(bias) && !tap_qnn_avoids(b, TAP_RESCALE_BIAS);
    const tap_tensor *own = keeps_scale ? tap_input(bias->producer, 1) : NULL;
    // Each of the two truncations loses half of 255, on average.
    const double loss =
        input->dtype == TAP_UINT16 && tap_qnn_avoids(b, TAP_CENTRE_SUMS) ? UINT8_MAX : 0;
    tap_qnn_scales scales = {.bits = 32, .count = count};
    tap_tensor held = tap_tensor_plain(TAP_FLOAT32, &real_values->shape);
    held.storage.dtype = TAP_INT32;
    scales.values = TAP_NEW(&b->node_scratch, float, count);
    TAP_CHECK_ALLOC(scales.values);
    TAP_TRY(tap_tensor_allocate(&held, &b->node_scratch));
    for (size_t i = 0; i < count; i++) {
        const float weight_scale = is_per_channel ? by_channel[i] : values[0]->tensor.storage.scale;
        scales.values[i] =
            own ? (float)tap_real_at(own, i % tap_tensor_count(own)) : input->scale * weight_scale;
        const double steps = rint(tap_real_at(real_values, i) / scales.values[i]) + loss;
        tap_set_real(&held, i, fmin(fmax(steps, INT32_MIN), INT32_MAX));
    }
    held.storage.scale = scales.values[0];
    return tap_qnn_static(b, "bias", &held, is_per_channel ? &scales : NULL, &values[1]);
}

tap_status tap_qnn_add_bias(const tap_expr *x, const tap_qnn_scales *quant, bool needs_floats,
                            tap_value **values) {
    tap_qnn_builder *b = x->builder;
    tap_tensor real_values;
    TAP_TRY(tap_real_weights(values[1], &b->node_scratch, &real_values));
    real_values.shape = (tap_shape){1, {(int64_t)tap_tensor_count(&real_values)}};
    if (needs_floats) {
        return tap_qnn_static_in(b, "bias", &real_values, (tap_storage){TAP_FLOAT16}, &values[1]);
    }
    return add_fixed_bias(b, quant, &real_values, &x->encoding, values);
}
