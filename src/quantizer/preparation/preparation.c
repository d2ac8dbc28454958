#include "quantizer/preparation/preparation.h"

#include <math.h>

#include "quantizer/simulation/simulation.h"
#include "quantizer/snr.h"

enum { SURVEYED_SAMPLES = 4 };

// Taming that costs more than this has changed a constant that is no mask.
#define TAMED_SNR_DB 60

typedef struct survey {
    tap_sighting *sightings;
    tap_stash outputs; // of each sample
} survey;

static void note(const tap_tensor *tensor, bool is_first, tap_sighting *seen) {
    const size_t count = tap_tensor_count(tensor);
    if (is_first) {
        *seen = (tap_sighting){tensor->dtype, tensor->shape, count ? tap_real_at(tensor, 0) : 0};
    }
    float peak = (float)seen->peak;
    for (size_t i = 0; tensor->dtype == TAP_FLOAT32 && i < count; i++) {
        const float x = ((const float *)tensor->data)[i];
        peak = x > (float)-TAP_MASK_MAGNITUDE && fabsf(x) > peak ? fabsf(x) : peak;
    }
    seen->peak = peak;
}

static tap_status run_survey(tap_quantizer *q, tap_simulation *s, survey *made) {
    TAP_TRY(tap_simulation_open(s));
    made->sightings = TAP_NEW(&q->arena, tap_sighting, q->graph->value_count);
    TAP_CHECK_ALLOC(made->sightings);
    const size_t count = tap_min_size(q->fitted.count, SURVEYED_SAMPLES);
    for (size_t i = 0; i < count; i++) {
        TAP_TRY(tap_simulate(s, &q->fitted, i * q->fitted.count / count));
        for (size_t id = 0; id < q->graph->value_count; id++) {
            if (s->values[id].dtype) {
                note(&s->values[id], i == 0, &made->sightings[id]);
            }
        }
        for (size_t output = 0; output < q->graph->output_count; output++) {
            TAP_TRY(tap_stash_add(&made->outputs, &s->values[q->graph->outputs[output]->id]));
        }
    }
    return NULL;
}

static tap_status take_survey(tap_quantizer *q, survey *made) {
    tap_simulation s = {q};
    tap_stash_release(&made->outputs);
    tap_status status = run_survey(q, &s, made);
    tap_simulation_close(&s);
    return status;
}

static tap_status tame_if_harmless(tap_quantizer *q, survey *latest, survey *tamed) {
    tap_graph *untamed = q->graph;
    bool has_changed = false;
    TAP_TRY(tap_graph_clone(untamed, &q->arena, &q->graph));
    TAP_TRY(take_survey(q, latest));
    TAP_TRY(tap_tame_masks(q->graph, latest->sightings, &has_changed));
    TAP_TRY(has_changed ? take_survey(q, tamed) : NULL);
    for (size_t i = 0; i < tamed->outputs.count; i++) {
        double noise = 0;
        TAP_TRY(
            tap_relative_noise(&tamed->outputs.tensors[i], &latest->outputs.tensors[i], &noise));
        if (tap_noise_to_snr_db(noise) < TAMED_SNR_DB) {
            q->graph = untamed;
            return take_survey(q, latest);
        }
    }
    latest->sightings = has_changed ? tamed->sightings : latest->sightings;
    return NULL;
}

// The file may hold floats at any alignment, and kernels will read them.
static tap_status align_constants(tap_graph *graph) {
    TAP_EACH_NODE (node, graph) {
        for (size_t i = 0; i < node->input_count; i++) {
            tap_tensor *tensor = tap_is_constant(node->inputs[i]) ? &node->inputs[i]->tensor : NULL;
            if (tensor && tensor->dtype == TAP_FLOAT32 && (uintptr_t)tensor->data % sizeof(float)) {
                const tap_tensor mapped = *tensor;
                TAP_TRY(tap_tensor_clone(&mapped, graph->arena, tensor));
            }
        }
    }
    return NULL;
}

static tap_status prepare(tap_quantizer *q, bool takes_wide_operands, survey surveys[2]) {
    TAP_TRY(tame_if_harmless(q, &surveys[0], &surveys[1]));
    TAP_TRY(tap_form_activations(q->graph, surveys->sightings));
    TAP_TRY(tap_form_layers(q->graph, surveys->sightings));
    tap_graph_prune(q->graph);
    TAP_TRY(tap_graph_verify(q->graph));
    TAP_TRY(align_constants(q->graph));
    TAP_TRY(take_survey(q, surveys));
    return tap_plan_scheme(q->graph, surveys->sightings, takes_wide_operands, &q->scheme);
}

tap_status tap_prepare(tap_quantizer *q, bool takes_wide_operands) {
    survey surveys[2] = {0};
    tap_status status = prepare(q, takes_wide_operands, surveys);
    tap_stash_release(&surveys[0].outputs);
    tap_stash_release(&surveys[1].outputs);
    return status;
}
