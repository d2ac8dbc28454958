// Winograd's transforms mix every pixel of a tile into each of its outputs, and rely on those
// outside an output's window cancelling. A NaN or an infinity never cancels, and a huge value
// leaves its rounding error behind. Such tiles are convolved directly.

#ifndef TAP_BACKENDS_CPU_WINOGRAD_DIRECT_H
#define TAP_BACKENDS_CPU_WINOGRAD_DIRECT_H

#include "backends/cpu/winograd/weights.h"

typedef struct tap_winograd_tile {
    const tap_kernels *kernels;
    const tap_winograd_kernel *form;
    const tap_winograd_weights *weights;
    const float *pixels[TAP_WINOGRAD_MAX_POINTS]; // row by row
} tap_winograd_tile;

// Whether the transforms would leave an output with much more error than its own window explains.
// Only the first `rows` by `columns` outputs are wanted.
bool tap_tile_needs_direct(const tap_winograd_tile *tile, size_t rows, size_t columns);

// Convolves the tile with `columns` filters from `column`, which starts a panel. `filters` is the
// Conv's own weights. The last three arguments are as for the form's `gather`.
void tap_convolve_tile(const tap_winograd_tile *tile, const tap_tensor *filters, size_t column,
                       size_t columns, const size_t *offsets, float *y,
                       const tap_kernel_epilogue *epilogue);

#endif
