// The kernels that attention needs besides a GEMM.

#ifndef TAP_KERNELS_VECTOR_ATTENTION_H
#define TAP_KERNELS_VECTOR_ATTENTION_H

#include "kernels/vector/rows.h"

static float continue_softmax(float *x, const float *mask, float scale, size_t count,
                              tap_running_softmax *running) {
    if (mask || scale != 1) {
        size_t i = 0;
        for (; i + LANES <= count; i += LANES) {
            vec_store(x + i, vec_load(x + i) * scale + (mask ? vec_load(mask + i) : vec_set(0)));
        }
        for (; i < count; i++) {
            x[i] = x[i] * scale + (mask ? mask[i] : 0);
        }
    }
    const float largest = largest_of(x, count, 1, running->largest);
    const float shift = largest == -INFINITY ? 0 : largest;
    const bool shrinks = running->total != 0 && largest != running->largest;
    const float factor = shrinks ? expf(running->largest - shift) : 1;
    running->total = running->total * factor + exponentiate(x, x, count, shift);
    running->largest = largest;
    return factor;
}

#define ATTENTION_KERNELS .continue_softmax = continue_softmax

#endif
