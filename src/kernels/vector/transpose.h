// Transposes a matrix in squares that fit in registers.

#ifndef TAP_KERNELS_VECTOR_TRANSPOSE_H
#define TAP_KERNELS_VECTOR_TRANSPOSE_H

#include "kernels/vector/maths.h"

// Does up to LANES rows and columns.
INLINE void transpose_square(const float *x, size_t x_stride, float *y, size_t y_stride,
                             size_t rows, size_t columns) {
    vec square[LANES];
    UNROLLED (i, LANES) {
        square[i] = i < rows ? load_some(x + i * x_stride, columns) : vec_set(0);
    }
    vec_transpose(square);
    UNROLLED (i, LANES) {
        if (i < columns) {
            store_some(y + i * y_stride, square[i], rows);
        }
    }
}

static void transpose_edge(const float *x, size_t x_stride, float *y, size_t y_stride, size_t rows,
                           size_t columns) {
    if (HAS_MASKS && rows * columns > (size_t)2 * LANES) {
        transpose_square(x, x_stride, y, y_stride, rows, columns);
        return;
    }
    for (size_t row = 0; row < rows; row++) {
        for (size_t column = 0; column < columns; column++) {
            y[column * y_stride + row] = x[row * x_stride + column];
        }
    }
}

static void transpose(const float *x, size_t x_stride, float *y, size_t y_stride, size_t rows,
                      size_t columns) {
    for (size_t row = 0; row < rows; row += LANES) {
        for (size_t column = 0; column < columns; column += LANES) {
            const float *from = x + row * x_stride + column;
            float *to = y + column * y_stride + row;
            if (row + LANES <= rows && column + LANES <= columns) {
                transpose_square(from, x_stride, to, y_stride, LANES, LANES);
            } else {
                transpose_edge(from, x_stride, to, y_stride, tap_min_size(rows - row, LANES),
                               tap_min_size(columns - column, LANES));
            }
        }
    }
}

#endif
