// Transposes a few long rows, such as an image's planes, which are too few to fill a square.

#ifndef TAP_KERNELS_VECTOR_INTERLEAVE_H
#define TAP_KERNELS_VECTOR_INTERLEAVE_H

#include "kernels/vector/maths.h"

// With both counts constant, the compiler finds the instruction set's own shuffles.
INLINE void interleave_rows(const float *restrict x, size_t x_stride, float *restrict y,
                            size_t rows, size_t columns) {
    enum { BLOCK = 64 };
    size_t first = 0;
    for (; first + BLOCK <= columns; first += BLOCK) {
        for (size_t i = 0; i < BLOCK; i++) {
            UNROLLED (row, rows) {
                y[(first + i) * rows + row] = x[row * x_stride + first + i];
            }
        }
    }
    for (; first < columns; first++) {
        UNROLLED (row, rows) {
            y[first * rows + row] = x[row * x_stride + first];
        }
    }
}

static void interleave(const float *restrict x, size_t x_stride, float *restrict y, size_t rows,
                       size_t columns) {
    if (rows == 2) {
        interleave_rows(x, x_stride, y, 2, columns);
    } else if (rows == 3) {
        interleave_rows(x, x_stride, y, 3, columns);
    } else {
        interleave_rows(x, x_stride, y, TAP_MOST_INTERLEAVED, columns);
    }
}

#endif
