// Each node runs on every sample before the next does, so the tensors between them wait in files.

#include "quantizer/weights/fitting.h"

#include <stdio.h>

#include "quantizer/simulation/simulation.h"
#include "quantizer/weights/rounding.h"

// More would fill the disk, and add nothing: each layer takes only so many rows.
enum { MOST_SAMPLES = 128 };

// The float model, or the quantised one.
typedef struct stream {
    tap_simulation simulation;
    tap_stash *stashes; // by value id, with a tensor for each sample
} stream;

typedef struct fitter {
    tap_quantizer *q;
    tap_layer_codes *weights;
    size_t samples;
    stream exact;
    stream rounded;
    uint32_t *reads; // so far, by value id
    tap_multiplier multiplier;
    tap_arena scratch; // of one layer
} fitter;

static bool has_codes(const tap_quantizer *q, const tap_node *node) {
    return q->scheme.nodes[node->id].role == TAP_ROLE_FIXED_POINT && tap_is_layer(node);
}

tap_status tap_nearest_weights(tap_quantizer *q, tap_layer_codes **weights) {
    *weights = TAP_NEW(&q->arena, tap_layer_codes, q->graph->node_count);
    TAP_CHECK_ALLOC(*weights);
    TAP_EACH_NODE (node, q->graph) {
        TAP_TRY(has_codes(q, node)
                    ? tap_round_to_nearest(&q->scheme, node, &q->arena, &(*weights)[node->id])
                    : NULL);
    }
    return NULL;
}

static bool is_stashed(const tap_value *value) {
    return value && !tap_is_constant(value);
}

static void rest(const tap_stash *stashes, tap_value *const *values, size_t count, size_t sample) {
    for (size_t i = 0; i < count; i++) {
        if (is_stashed(values[i])) {
            tap_stash_rest(&stashes[values[i]->id], sample, 1);
        }
    }
}

static tap_status step(tap_simulation *s, const tap_stash *stashes, const tap_node *node,
                       size_t sample) {
    for (size_t i = 0; i < node->input_count; i++) {
        if (is_stashed(node->inputs[i])) {
            s->values[node->inputs[i]->id] = stashes[node->inputs[i]->id].tensors[sample];
        }
    }
    return tap_simulate_node(s, node);
}

static tap_status advance(fitter *f, stream *own, const tap_node *node) {
    for (size_t sample = 0; sample < f->samples; sample++) {
        TAP_TRY(step(&own->simulation, own->stashes, node, sample));
        for (size_t i = 0; i < node->output_count; i++) {
            const uint32_t id = node->outputs[i]->id;
            TAP_TRY(tap_stash_add(&own->stashes[id], &own->simulation.values[id]));
        }
        rest(own->stashes, node->inputs, node->input_count, sample);
    }
    return NULL;
}

// `s` runs the layer as its moments want it.
static tap_status fit_layer(fitter *f, tap_simulation *s, const tap_node *layer) {
    const uint32_t result = layer->outputs[0]->id;
    tap_layer_moments moments = {layer, &f->multiplier};
    TAP_TRY(tap_simulation_open(s));
    TAP_TRY(tap_moments_open(&moments, f->samples, &f->scratch));
    for (size_t sample = 0; sample < f->samples; sample++) {
        TAP_TRY(step(s, f->rounded.stashes, layer, sample));
        TAP_TRY(tap_moments_add(&moments, &s->operands[0].tensor, &s->values[result],
                                &f->exact.stashes[result].tensors[sample]));
        rest(f->rounded.stashes, layer->inputs, 1, sample);
        rest(f->exact.stashes, layer->outputs, 1, sample);
    }
    TAP_TRY(tap_moments_flush(&moments));
    return tap_round_to_fit(&moments, &f->weights[layer->id]);
}

static void release_if_read(fitter *f, const tap_value *value) {
    if (is_stashed(value) && f->reads[value->id] == value->uses - value->is_output) {
        tap_stash_release(&f->exact.stashes[value->id]);
        tap_stash_release(&f->rounded.stashes[value->id]);
    }
}

static tap_status fit_node(fitter *f, const tap_node *node) {
    TAP_TRY(advance(f, &f->exact, node));
    if (has_codes(f->q, node)) {
        tap_simulation s = {f->q, tap_can_fit_weights(node) ? NULL : f->weights, true};
        tap_status status = fit_layer(f, &s, node);
        tap_simulation_close(&s);
        tap_arena_release(&f->scratch);
        TAP_TRY(status);
    }
    TAP_TRY(advance(f, &f->rounded, node));
    for (size_t i = 0; i < node->input_count; i++) {
        if (node->inputs[i]) {
            f->reads[node->inputs[i]->id]++;
            release_if_read(f, node->inputs[i]);
        }
    }
    for (size_t i = 0; i < node->output_count; i++) {
        release_if_read(f, node->outputs[i]);
    }
    return NULL;
}

static tap_status open_stream(const fitter *f, stream *own) {
    const tap_graph *graph = f->q->graph;
    const tap_sample_set *set = &f->q->fitted;
    TAP_TRY(tap_simulation_open(&own->simulation));
    own->stashes = TAP_NEW(&f->q->arena, tap_stash, graph->value_count);
    TAP_CHECK_ALLOC(own->stashes);
    for (size_t i = 0; i < f->samples; i++) {
        const size_t sample = i * set->count / f->samples;
        for (size_t input = 0; input < graph->input_count; input++) {
            TAP_TRY(tap_stash_add(&own->stashes[graph->inputs[input]->id],
                                  &set->inputs.tensors[sample * graph->input_count + input]));
        }
        tap_rest_sample(f->q, set, sample);
    }
    return NULL;
}

static void close_stream(const fitter *f, stream *own) {
    for (size_t id = 0; own->stashes && id < f->q->graph->value_count; id++) {
        tap_stash_release(&own->stashes[id]);
    }
    tap_simulation_close(&own->simulation);
}

static tap_status fit(fitter *f) {
    TAP_TRY(open_stream(f, &f->exact));
    TAP_TRY(open_stream(f, &f->rounded));
    f->reads = TAP_NEW(&f->q->arena, uint32_t, f->q->graph->value_count);
    TAP_CHECK_ALLOC(f->reads);
    size_t count = 0;
    size_t done = 0;
    TAP_EACH_NODE (node, f->q->graph) {
        count += has_codes(f->q, node);
    }
    for (const tap_node *node = f->q->graph->first; done < count; node = node->next) {
        if (has_codes(f->q, node)) {
            tap_text text;
            snprintf(text.chars, sizeof text.chars, "fitting the weights of layer %zu of %zu",
                     ++done, count);
            tap_announce(f->q, text.chars);
        }
        TAP_TRY(tap_is_simulated(f->q, node) ? fit_node(f, node) : NULL);
    }
    return NULL;
}

tap_status tap_fit_weights(tap_quantizer *q, tap_layer_codes **weights) {
    TAP_TRY(tap_nearest_weights(q, weights));
    fitter f = {q,
                *weights,
                tap_min_size(q->fitted.count, MOST_SAMPLES),
                {{q}},
                {{q, *weights, true}},
                .multiplier = {&q->kernels.floats, q->threads}};
    tap_status status = fit(&f);
    close_stream(&f, &f.exact);
    close_stream(&f, &f.rounded);
    tap_buffer_release(&f.multiplier.panels);
    return status;
}
