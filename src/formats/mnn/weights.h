// Decodes the weights of a Convolution2D table, in any of their encodings.

#ifndef TAP_FORMATS_MNN_WEIGHTS_H
#define TAP_FORMATS_MNN_WEIGHTS_H

#include "formats/mnn/op.h"

enum {
    TAP_MNN_CONV_COMMON,
    TAP_MNN_CONV_WEIGHTS,
    TAP_MNN_CONV_BIAS,
    TAP_MNN_CONV_ENCODING,
    TAP_MNN_CONV_INT8,
    TAP_MNN_CONV_EXTERNAL = 6,
};

// Codes are cut into equal runs, each with a scale: weight = (code - zero point) * scale.
typedef struct tap_mnn_weights {
    tap_tensor elements; // flat: floats, or int8 codes in the emitter's scratch arena
    size_t runs;         // 0 for floats
    float *scales;
    float *zero_points; // NULL for zeros
    tap_tensor bias;    // may be empty
} tap_mnn_weights;

// Refuses an op that has no weights.
TAP_MUST_USE tap_status tap_mnn_read_weights(tap_mnn_emitter *e, const tap_mnn_op *op,
                                             tap_mnn_weights *weights);

// The real weights, in a shape of two axes or more. They stay codes, of 4 bits if they fit, unless
// their runs follow neither of the first two axes. Nothing may be emitted between the two calls.
tap_mnn_value *tap_mnn_filter(tap_mnn_emitter *e, const tap_mnn_weights *weights,
                              const tap_shape *shape);

#endif
