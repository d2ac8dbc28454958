#include "quantizer/gains.h"

#include <math.h>

#include "ops/layers/window.h"
#include "quantizer/calibration.h"
#include "quantizer/simulation/simulation.h"

// In steps of the result: what the truncation may cost before it is mended, and after.
enum { TOLERATED_STEPS = 24, WANTED_STEPS = 2 };
enum { HEADROOM = 2 };

static double reach_of(const tap_encoded *tensor) {
    const tap_storage *wide = &tensor->encodings[1];
    return wide->scale * fmax(wide->zero_point, UINT16_MAX - wide->zero_point);
}

tap_storage tap_magnified_encoding(const tap_encoded *input) {
    return tap_encoding_for(0, reach_of(input), true, true);
}

// Gives a layer the gains that would suffice, if it needs any.
static tap_status want_gains(tap_quantizer *q, const tap_node *layer) {
    const tap_encoded *result = q->scheme.nodes[layer->id].result;
    if (!result || layer->op != &tap_op_conv || !tap_is_layer(layer)) {
        return NULL;
    }
    const tap_channels channels = tap_channels_of(layer);
    tap_scheme_node *own = &q->scheme.nodes[layer->id];
    if (channels.count != (size_t)((const tap_window_params *)layer->params)->group ||
        tap_input(layer, 1)->shape.dims[1] != 1 || tap_is_constant(layer->inputs[0])) {
        return NULL;
    }
    float *gains = TAP_NEW(&q->arena, float, channels.count);
    TAP_CHECK_ALLOC(gains);
    const float ratio = own->edges->source->encodings[1].scale / result->encodings[1].scale;
    const float *weights = tap_input(layer, 1)->data;
    for (size_t i = 0; i < channels.count * channels.run; i++) {
        // The largest weight has the code 127, and half of what is dropped is 128.
        const float steps = fabsf(weights[i]) * ratio;
        float *gain = &gains[i / channels.run];
        *gain = fmaxf(*gain, fminf(fmaxf(2 * steps / WANTED_STEPS, 1), UINT8_MAX));
        own->gains = steps > TOLERATED_STEPS ? gains : own->gains;
    }
    return NULL;
}

static void limit_gains(tap_scheme_node *own, const tap_tensor *x) {
    const size_t channels = (size_t)x->shape.dims[1];
    const size_t run = x->storage.layout == TAP_LAYOUT_CHANNELS_LAST
                           ? 1
                           : tap_shape_span(&x->shape, 2, x->shape.rank);
    const float room = (float)reach_of(own->edges->source) / HEADROOM;
    const float *values = x->data;
    for (size_t i = 0, count = tap_tensor_count(x); i < count; i++) {
        float *gain = &own->gains[i / run % channels];
        *gain = *gain * fabsf(values[i]) > room ? fmaxf(room / fabsf(values[i]), 1) : *gain;
    }
    own->magnified_elements =
        own->magnified_elements ? own->magnified_elements : tap_tensor_count(x);
}

static tap_status plan(tap_quantizer *q, tap_simulation *s) {
    bool has_gains = false;
    TAP_EACH_NODE (node, q->graph) {
        TAP_TRY(want_gains(q, node));
        has_gains |= q->scheme.nodes[node->id].gains != NULL;
    }
    for (size_t sample = 0; has_gains && sample < q->fitted.count; sample++) {
        TAP_TRY(tap_simulate(s, &q->fitted, sample));
        TAP_EACH_NODE (node, q->graph) {
            if (q->scheme.nodes[node->id].gains) {
                limit_gains(&q->scheme.nodes[node->id], &s->values[node->inputs[0]->id]);
            }
        }
        tap_rest_sample(q, &q->fitted, sample);
    }
    return NULL;
}

tap_status tap_plan_gains(tap_quantizer *q) {
    return tap_with_exact_simulation(q, plan);
}
