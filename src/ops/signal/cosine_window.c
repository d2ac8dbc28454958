// HannWindow, HammingWindow and BlackmanWindow: alpha - beta cos(t) + gamma cos(2t) over one turn.

#include <math.h>

#include "base/numbers.h"
#include "ops/rules.h"

typedef struct cosine_params {
    int64_t output_datatype;
    int64_t periodic;
    float alpha;
    float beta;
    float gamma;
} cosine_params;

static tap_status infer(const tap_node *node) {
    const cosine_params *params = node->params;
    tap_dtype dtype = TAP_DTYPE_NONE;
    TAP_TRY(tap_dtype_from_onnx(params->output_datatype, &dtype));
    TAP_TRY(tap_require_count(node, 0, 1));
    tap_declare(node, 0, dtype, &(tap_shape){1, {tap_int_at(tap_input(node, 0), 0)}});
    return NULL;
}

static tap_status evaluate(const tap_node *node, tap_arena *scratch) {
    (void)scratch;
    const cosine_params *params = node->params;
    const tap_tensor *y = tap_output(node, 0);
    const size_t size = tap_tensor_count(y);
    const double period = (double)(params->periodic ? size : size - 1);
    for (size_t n = 0; n < size; n++) {
        const double angle = 2 * TAP_PI * (double)n / period;
        tap_set_real(y, n,
                     params->alpha - params->beta * cos(angle) + params->gamma * cos(2 * angle));
    }
    return NULL;
}

static const tap_field fields[] = {
    TAP_FIELD(cosine_params, output_datatype),
    TAP_FIELD(cosine_params, periodic),
    {0},
};

static const tap_field hamming_fields[] = {
    TAP_FIELD(cosine_params, output_datatype),
    TAP_FIELD(cosine_params, periodic),
    TAP_FIELD(cosine_params, alpha),
    TAP_FIELD(cosine_params, beta),
    {0},
};

#define COSINE_WINDOW(...)                                                                         \
    .inputs = {1, 1}, .shape_inputs = TAP_INPUT(0),                                                \
    TAP_PARAMS(cosine_params, .output_datatype = TAP_FLOAT32, .periodic = 1, __VA_ARGS__),         \
    .infer = infer, .evaluate = evaluate

const tap_op tap_op_hann_window = {
    .name = "HannWindow",
    .fields = fields,
    COSINE_WINDOW(.alpha = 0.5F, .beta = 0.5F),
};

const tap_op tap_op_hamming_window = {
    .name = "HammingWindow",
    .fields = hamming_fields,
    COSINE_WINDOW(.alpha = 0.54F, .beta = 0.46F),
};

const tap_op tap_op_blackman_window = {
    .name = "BlackmanWindow",
    .fields = fields,
    COSINE_WINDOW(.alpha = 0.42F, .beta = 0.5F, .gamma = 0.08F),
};
