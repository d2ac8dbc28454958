// The LHS of a product, converted to the type that its kernel reads.

#ifndef TAP_BACKENDS_CPU_GEMM_LHS_H
#define TAP_BACKENDS_CPU_GEMM_LHS_H

#include "backends/cpu/routine.h"

typedef enum tap_lhs_conversion {
    TAP_LHS_AS_IS,
    TAP_LHS_TO_F16,
    TAP_LHS_TO_CODES,
    TAP_LHS_TO_BLOCKS,        // each row along the last axis becomes whole blocks
    TAP_LHS_TO_SUMMED_BLOCKS, // likewise, as the kernel for units takes them
} tap_lhs_conversion;

static inline bool tap_gives_blocks(tap_lhs_conversion conversion) {
    return conversion == TAP_LHS_TO_BLOCKS || conversion == TAP_LHS_TO_SUMMED_BLOCKS;
}

// How a node's input 0 is prepared. It keeps its layout.
typedef struct tap_lhs {
    tap_lhs_conversion conversion;
    size_t element_bytes; // for blocks, those of a block
    size_t zeros_bytes;   // at the start of its room
    size_t bytes;         // of its room
} tap_lhs;

// What a kernel reads in one run.
typedef struct tap_lhs_data {
    const char *elements;
    const char *zeros; // at least a segment of what padding reads as
    float scale;
    int32_t zero_point;
} tap_lhs_data;

// `depth` is that of a segment.
tap_lhs tap_lhs_for(const tap_node *node, tap_lhs_conversion conversion,
                    const tap_gemm_kernel *kernel, size_t depth);
tap_lhs_data tap_convert_lhs(const tap_lhs *lhs, const tap_kernels *kernels, const tap_node *node,
                             tap_threads *threads, char *room);

#endif
