// A strided copy, cut into tiles that threads share.

#ifndef TAP_BACKENDS_CPU_ROUTINES_COPY_H
#define TAP_BACKENDS_CPU_ROUTINES_COPY_H

#include "backends/cpu/routine.h"
#include "ops/shaping/strided_copy.h"

// A matrix of elements. Strides are in bytes.
typedef struct tap_copy_tile {
    size_t rows;
    size_t columns;
    ptrdiff_t x_row;
    ptrdiff_t x_column;
    ptrdiff_t y_row;
    ptrdiff_t y_column;
} tap_copy_tile;

typedef struct tap_copy tap_copy;

// A batch of matrices, whose columns are the target's innermost axis.
struct tap_copy {
    const tap_kernels *kernels;
    void (*move)(const tap_copy *copy, const tap_copy_tile *tile, const char *x, char *y);
    size_t element_bytes;
    tap_walk batch; // over source and target
    tap_copy_tile matrix;
    size_t tile_rows;
    size_t tile_columns;
};

// The strided copy is simplified, and its tensors have one type, of whole bytes. `is_aligned` says
// whether the source is aligned for that type.
tap_copy tap_copy_plan(const tap_kernels *kernels, const tap_strided_copy *strided_copy,
                       bool is_aligned);
// `from` and `to` stand for the data of the strided copy's tensors.
void tap_copy_execute(const tap_copy *copy, tap_threads *threads, const void *from, void *to);

#endif
