// What the steps of one quantisation share. docs/quantizing.md describes the method.

#ifndef TAP_QUANTIZER_QUANTIZER_H
#define TAP_QUANTIZER_QUANTIZER_H

#include "kernels/kernels.h"
#include "quantizer/scheme.h"
#include "quantizer/simulation/stash.h"
#include "tensortap/tools.h"

// One layer's weights, in the layout of its floats.
typedef struct tap_layer_codes {
    int8_t *codes; // NULL for a node that is no layer
    float *scales; // by channel
    float *bias;
} tap_layer_codes;

// Some of the samples. Each has one tensor for each input of the graph.
typedef struct tap_sample_set {
    tap_stash inputs;
    size_t count;
    size_t *numbers; // among all the samples
} tap_sample_set;

typedef struct tap_quantizer {
    const tap_model *model;
    tap_quantize_options how;
    tap_threads *threads;
    tap_kernels kernels;
    tap_arena arena;
    tap_graph *graph; // whose inputs are some of the model's
    tap_scheme scheme;
    tap_sample_set fitted;
    tap_sample_set held_out;
    tap_stash answers; // for each sample held out, the judged tensors in floats
} tap_quantizer;

static inline void tap_announce(const tap_quantizer *q, const char *text) {
    if (q->how.on_progress) {
        q->how.on_progress(q->how.user, text);
    }
}

// How a layer's weights divide among its scales: element i has scale i / run % count.
typedef struct tap_channels {
    size_t count;
    size_t run;
    int axis;
} tap_channels;

static inline tap_channels tap_channels_of(const tap_node *layer) {
    const tap_shape *shape = &tap_input(layer, 1)->shape;
    const int axis = layer->op == &tap_op_conv_transpose;
    return (tap_channels){(size_t)shape->dims[axis], tap_shape_span(shape, axis + 1, shape->rank),
                          axis};
}

#endif
