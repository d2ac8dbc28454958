// A convolution's weights at Winograd's points: one matrix of float panels for each point.

#ifndef TAP_BACKENDS_CPU_WINOGRAD_WEIGHTS_H
#define TAP_BACKENDS_CPU_WINOGRAD_WEIGHTS_H

#include "backends/cpu/gemm/panels.h"
#include "backends/cpu/routine.h"

static inline size_t tap_winograd_area(const tap_winograd_kernel *form, size_t side) {
    return form->is_square ? side * side : side;
}

enum { TAP_WINOGRAD_MAX_TAPS = 25 };

typedef struct tap_winograd_weights {
    tap_panels taps;   // describes the model's own weights: a line for each tap of each channel
    tap_panels points; // describes `packed`
    const char *packed;
    const float *gains; // for each input channel, the sum of the squares of its weights
} tap_winograd_weights;

// For a Conv in one group whose weights are constant.
TAP_MUST_USE tap_status tap_pack_winograd(const tap_cpu *cpu, const tap_node *node,
                                          const tap_winograd_kernel *form, tap_arena *arena,
                                          tap_winograd_weights *weights);

#endif
