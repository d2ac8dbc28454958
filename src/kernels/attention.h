// The kernels that attention needs besides a GEMM.

#ifndef TAP_KERNELS_ATTENTION_H
#define TAP_KERNELS_ATTENTION_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// A softmax that meets its row a part at a time. It starts as {-INFINITY, 0}.
typedef struct tap_running_softmax {
    float largest;
    float total; // of exp(x - largest)
} tap_running_softmax;

// Keys or values, where they lie.
typedef struct tap_tokens {
    const float *data;
    size_t stride;
    size_t count;
    size_t width;
} tap_tokens;

typedef struct tap_attention_kernels {
    // Replaces x by exp(x * scale + mask - largest), and returns the factor by which earlier parts
    // must shrink to match.
    float (*continue_softmax)(float *x, const float *mask, float scale, size_t count,
                              tap_running_softmax *running);
    // Replaces x by `filler` wherever the truth of its flag is `hiding`.
    void (*hide)(float *x, const uint8_t *flags, bool hiding, float filler, size_t count);

    // These two are products for so few dense rows that packing would not pay. They read each token
    // from memory once, and a result does not depend on which other rows share the call.
    // scores[row][key] = queries[row] . keys[key]
    void (*score)(const float *queries, size_t rows, const tap_tokens *keys, float *scores);
    // sums[row] += weights[row][value] * values[value], over all values
    void (*mix)(const float *weights, size_t rows, const tap_tokens *values, float *sums);

    // Turns the first `pairs` pairs of x, which are neighbours or lie `pairs` apart. `y` may be
    // `x`.
    void (*rotate)(const float *x, const float *cosines, const float *sines, size_t pairs,
                   bool is_interleaved, float *y);
} tap_attention_kernels;

#endif
