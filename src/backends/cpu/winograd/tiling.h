// How a convolution is cut into Winograd's tiles, and whether that pays.

#ifndef TAP_BACKENDS_CPU_WINOGRAD_TILING_H
#define TAP_BACKENDS_CPU_WINOGRAD_TILING_H

#include "backends/cpu/winograd/weights.h"

// Along a line, a bundle of as many tiles as the dilation interleave to cover one span.
typedef struct tap_tiling {
    const tap_winograd_kernel *form; // NULL if the direct method is better
    size_t points;                   // of a tile
    size_t width;                    // of a tile's outputs
    size_t height;
    size_t dilation;
    size_t bundles_across;
    size_t bundles_down; // of an image; each plane of a volume is one
    size_t bundles;
    size_t block_bundles; // that are transformed and multiplied together
    size_t block_columns;
    bool weights_stay; // in the cache, from one block to the next
    double gain;       // how many times faster than the direct method it should be
} tap_tiling;

// For a Conv in one group. The choice does not depend on the number of threads.
tap_tiling tap_choose_tiling(const tap_cpu *cpu, const tap_node *node, const tap_window *window);

#endif
