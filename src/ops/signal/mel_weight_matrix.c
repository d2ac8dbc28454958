// One triangular filter for each mel band, with its corners on whole bins of the spectrum.

#include <math.h>
#include <string.h>

#include "ops/rules.h"

enum { BANDS, DFT_LENGTH, SAMPLE_RATE, LOWER_EDGE, UPPER_EDGE, INPUT_COUNT };

typedef struct mel_params {
    int64_t output_datatype;
} mel_params;

static tap_status infer(const tap_node *node) {
    const mel_params *params = node->params;
    tap_dtype dtype = TAP_DTYPE_NONE;
    TAP_TRY(tap_dtype_from_onnx(params->output_datatype, &dtype));
    for (size_t i = 0; i < INPUT_COUNT; i++) {
        TAP_TRY(tap_require_count(node, i, 1));
    }
    const int64_t length = tap_int_at(tap_input(node, DFT_LENGTH), 0);
    TAP_REQUIRE(length > 0, "'%s' is %lld but must be positive", node->inputs[DFT_LENGTH]->name,
                (long long)length);
    tap_declare(node, 0, dtype,
                &(tap_shape){2, {length / 2 + 1, tap_int_at(tap_input(node, BANDS), 0)}});
    return NULL;
}

// The mel scale is proportional to log(1 + hertz / 700), so even steps in it are even ratios in
// 700 + hertz. As in ONNX's definition, the last corner stops one step short of the upper edge.
static tap_status find_corners(const tap_node *node, size_t count, int64_t *corners) {
    const double low = tap_scalar_input(node, LOWER_EDGE, 0);
    const double high = tap_scalar_input(node, UPPER_EDGE, 0);
    const double points = tap_scalar_input(node, DFT_LENGTH, 0) + 1;
    const double rate = tap_scalar_input(node, SAMPLE_RATE, 0);
    const double step = log((700 + high) / (700 + low)) / (double)count;
    for (size_t i = 0; i < count; i++) {
        const double hertz = low + (700 + low) * expm1((double)i * step);
        const double bin = floor(points * hertz / rate);
        TAP_REQUIRE(bin >= 0 && bin < (double)tap_output(node, 0)->shape.dims[0],
                    "'%s' and '%s' must lie between 0 and half of the sample rate",
                    node->inputs[LOWER_EDGE]->name, node->inputs[UPPER_EDGE]->name);
        corners[i] = (int64_t)bin;
    }
    return NULL;
}

static tap_status evaluate(const tap_node *node, tap_arena *scratch) {
    const tap_tensor *y = tap_output(node, 0);
    const int64_t bands = y->shape.dims[1];
    int64_t *corners = TAP_NEW(scratch, int64_t, (size_t)bands + 2);
    TAP_CHECK_ALLOC(corners);
    TAP_TRY(find_corners(node, (size_t)bands + 2, corners));
    memset(y->data, 0, tap_tensor_bytes(y));
    for (int64_t band = 0; band < bands; band++) {
        const int64_t peak = corners[band + 1];
        tap_set_real(y, (size_t)(peak * bands + band), 1);
        for (int64_t bin = corners[band] + 1; bin < corners[band + 2]; bin++) {
            const int64_t foot = bin <= peak ? corners[band] : corners[band + 2];
            tap_set_real(y, (size_t)(bin * bands + band),
                         (double)(bin - foot) / (double)(peak - foot));
        }
    }
    return NULL;
}

const tap_op tap_op_mel_weight_matrix = {
    .name = "MelWeightMatrix",
    .inputs = {INPUT_COUNT, INPUT_COUNT},
    .shape_inputs = TAP_INPUT(BANDS) | TAP_INPUT(DFT_LENGTH),
    .fields = (const tap_field[]){TAP_FIELD(mel_params, output_datatype), {0}},
    TAP_PARAMS(mel_params, .output_datatype = TAP_FLOAT32),
    .infer = infer,
    .evaluate = evaluate,
};
