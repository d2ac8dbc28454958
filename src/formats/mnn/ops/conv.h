// What the float and the int8 convolutions share.

#ifndef TAP_FORMATS_MNN_OPS_CONV_H
#define TAP_FORMATS_MNN_OPS_CONV_H

#include "formats/mnn/ops/window.h"
#include "formats/mnn/weights.h"

// The detail of a type is one of these.
typedef struct tap_mnn_conv_kind {
    bool is_depthwise;
    bool is_transposed;
} tap_mnn_conv_kind;

typedef struct tap_mnn_conv {
    tap_mnn_conv_kind kind;
    tap_table common;
    tap_mnn_window window;
    int64_t groups;
    int64_t filters;
    bool is_product;  // each sample is one pixel, as in the converter's form of a linear layer
    tap_mnn_value *x; // as tap_mnn_enter_window gives it
} tap_mnn_conv;

TAP_MUST_USE tap_status tap_mnn_start_conv(tap_mnn_emitter *e, const tap_mnn_op *op,
                                           tap_mnn_conv *conv);
// The shape in which the ONNX node takes this many weights.
TAP_MUST_USE tap_status tap_mnn_filter_shape(const tap_mnn_conv *conv, size_t count,
                                             tap_shape *shape);
// The convolution of `x` and its activation. `bias` may be NULL.
tap_mnn_value *tap_mnn_convolve(tap_mnn_emitter *e, const tap_mnn_conv *conv,
                                tap_mnn_value *weights, tap_mnn_value *bias);

// Rounds to codes from `low` to `high`, with ties away from zero as in MNN. The result has gone
// through QuantizeLinear.
tap_mnn_value *tap_mnn_quantize(tap_mnn_emitter *e, tap_mnn_value *x, float scale, int zero_point,
                                int low, int high);

#endif
