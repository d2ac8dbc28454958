// The kernels that attention needs besides a GEMM.

#ifndef TAP_KERNELS_ATTENTION_H
#define TAP_KERNELS_ATTENTION_H

#include <stddef.h>

// A softmax that meets its row a part at a time. It starts as {-INFINITY, 0}.
typedef struct tap_running_softmax {
    float largest;
    float total; // of exp(x - largest)
} tap_running_softmax;

typedef struct tap_attention_kernels {
    // Replaces x by exp(x * scale + mask - largest), and returns the factor by which earlier parts
    // must shrink to match.
    float (*continue_softmax)(float *x, const float *mask, float scale, size_t count,
                              tap_running_softmax *running);
} tap_attention_kernels;

#endif
