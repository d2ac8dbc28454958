// The parts of the depthwise routine, for the routine that feeds it a line at a time.

#ifndef TAP_BACKENDS_CPU_ROUTINES_DEPTHWISE_H
#define TAP_BACKENDS_CPU_ROUTINES_DEPTHWISE_H

#include "backends/cpu/epilogue/run.h"
#include "ops/layers/window.h"

// The state of a depthwise step.
typedef struct tap_depthwise {
    tap_loop loop; // over the spans of every line
    tap_window window;
    tap_epilogue_plan epilogue;
    const float *weights; // [taps][channels]
    size_t span_pixels;
    size_t spans; // in a line
    size_t worker_bytes;
} tap_depthwise;

// Input lines that take turns in `count` places: line i of an image is in place i % count.
typedef struct tap_line_ring {
    const float *data;
    size_t count;
} tap_line_ring;

// Computes the spans from `begin` up to `end`. They read `ring` or, if that is NULL, input 0.
void tap_depthwise_run(const tap_work *work, const tap_line_ring *ring, size_t begin, size_t end,
                       size_t worker);

#endif
