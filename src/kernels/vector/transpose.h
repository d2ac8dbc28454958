// Transposes a matrix in squares that fit in registers.

#ifndef TAP_KERNELS_VECTOR_TRANSPOSE_H
#define TAP_KERNELS_VECTOR_TRANSPOSE_H

#include "kernels/vector/maths.h"

INLINE void transpose_square(const float *x, size_t x_stride, float *y, size_t y_stride) {
    vec square[LANES];
#pragma GCC unroll 8
    for (size_t i = 0; i < LANES; i++) {
        square[i] = vec_load(x + i * x_stride);
    }
    vec_transpose(square);
#pragma GCC unroll 8
    for (size_t i = 0; i < LANES; i++) {
        vec_store(y + i * y_stride, square[i]);
    }
}

static void transpose(const float *x, size_t x_stride, float *y, size_t y_stride, size_t rows,
                      size_t columns) {
    const size_t whole_rows = rows - rows % LANES;
    const size_t whole_columns = columns - columns % LANES;
    for (size_t row = 0; row < whole_rows; row += LANES) {
        for (size_t column = 0; column < whole_columns; column += LANES) {
            transpose_square(x + row * x_stride + column, x_stride, y + column * y_stride + row,
                             y_stride);
        }
    }
    for (size_t row = 0; row < rows; row++) {
        for (size_t column = row < whole_rows ? whole_columns : 0; column < columns; column++) {
            y[column * y_stride + row] = x[row * x_stride + column];
        }
    }
}

#endif
