// The second moments of what a layer reads and of its error, from which its weights are fitted.
//
// A row is one position of the result. For each group of channels its variables are, in order: the
// number 1, the inputs under the window, and the error in each of the group's results.

#ifndef TAP_QUANTIZER_WEIGHTS_MOMENTS_H
#define TAP_QUANTIZER_WEIGHTS_MOMENTS_H

#include "ops/layers/window.h"
#include "quantizer/weights/matrices.h"

typedef struct tap_layer_moments {
    const tap_node *layer;
    tap_multiplier *multiplier;
    size_t groups;
    size_t inputs;  // of a group; 0 if only the bias is fitted
    size_t results; // of a group
    size_t rows_per_sample;
    float *sums;   // by group, the lower triangle of [variables][1 + inputs]
    float *shifts; // by group and input: what has been subtracted, to keep the sums' digits
    size_t rows;
    float *pending; // by group and variable, rows that are not yet in the sums
    size_t pending_count;
    int64_t *sources;
} tap_layer_moments;

static inline size_t tap_variable_count(const tap_layer_moments *m) {
    return 1 + m->inputs + m->results;
}

// Whether a layer's weights can be fitted, and not only its bias.
bool tap_can_fit_weights(const tap_node *layer);

// `m` has its first two members set.
TAP_MUST_USE tap_status tap_moments_open(tap_layer_moments *m, size_t sample_count,
                                         tap_arena *arena);
// Takes some rows of one sample: the layer's input, its result, and the result that is wanted.
TAP_MUST_USE tap_status tap_moments_add(tap_layer_moments *m, const tap_tensor *x,
                                        const tap_tensor *y, const tap_tensor *wanted);
// Call this after the last sample.
TAP_MUST_USE tap_status tap_moments_flush(tap_layer_moments *m);

#endif
