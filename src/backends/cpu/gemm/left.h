// The left-hand operand of a product, in the type that its kernel reads.

#ifndef TAP_BACKENDS_CPU_GEMM_LEFT_H
#define TAP_BACKENDS_CPU_GEMM_LEFT_H

#include "backends/cpu/routine.h"

typedef enum tap_staging {
    TAP_STAGE_NOTHING,
    TAP_STAGE_HALVES,
    TAP_STAGE_CODES,
    TAP_STAGE_BLOCKS, // each row along the last axis becomes whole blocks
} tap_staging;

// How a node's input 0 is prepared. It keeps its layout.
typedef struct tap_left {
    tap_staging staging;
    size_t element_bytes; // for blocks, those of a block
    size_t zeros_bytes;   // at the start of its room
    size_t bytes;         // of its room
} tap_left;

// What a kernel reads in one run.
typedef struct tap_left_data {
    const char *elements;
    const char *zeros; // at least a segment of what padding reads as
    float scale;
    int32_t zero_point;
} tap_left_data;

// `depth` is that of a segment.
tap_left tap_left_for(const tap_node *node, tap_staging staging, const tap_gemm_kernel *kernel,
                      size_t depth);
tap_left_data tap_stage_left(const tap_left *left, const tap_kernels *kernels, const tap_node *node,
                             tap_threads *threads, char *room);

#endif
