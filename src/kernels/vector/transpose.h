// Transposes a matrix in squares that fit in registers.

#ifndef TAP_KERNELS_VECTOR_TRANSPOSE_H
#define TAP_KERNELS_VECTOR_TRANSPOSE_H

#include "base/numbers.h"
#include "kernels/vector/maths.h"

// An edge of up to THIN rows or columns needs only some of a square's shuffles.
enum { THIN = 4 };

typedef struct square_part {
    const float *x;
    size_t x_stride;
    float *y;
    size_t y_stride;
    size_t rows;
    size_t columns;
} square_part;

// The two bounds are constants.
INLINE void transpose_square(size_t most_rows, size_t most_columns, square_part part) {
    vec lines[LANES];
    UNROLLED (i, LANES) {
        if (i < most_rows) {
            const size_t row = tap_min_size(i, part.rows - 1);
            lines[i] = load_some(part.x + row * part.x_stride, part.columns);
        } else {
            // Repeats let the compiler merge their shuffles.
            lines[i] = lines[i - most_rows];
        }
    }
    vec_transpose(lines);
    UNROLLED (i, most_columns) {
        if (i < part.columns) {
            store_some(part.y + i * part.y_stride, lines[i], part.rows);
        }
    }
}

INLINE void transpose_edge(square_part part) {
    if (!HAS_MASKS) {
        for (size_t row = 0; row < part.rows; row++) {
            for (size_t column = 0; column < part.columns; column++) {
                part.y[column * part.y_stride + row] = part.x[row * part.x_stride + column];
            }
        }
    } else if (part.rows <= THIN) {
        transpose_square(THIN, LANES, part);
    } else if (part.columns <= THIN) {
        transpose_square(LANES, THIN, part);
    } else {
        transpose_square(LANES, LANES, part);
    }
}

static void transpose(const float *x, size_t x_stride, float *y, size_t y_stride, size_t rows,
                      size_t columns) {
    for (size_t row = 0; row < rows; row += LANES) {
        for (size_t column = 0; column < columns; column += LANES) {
            square_part part = {.x_stride = x_stride, .y_stride = y_stride, LANES, LANES};
            part.x = x + row * x_stride + column;
            part.y = y + column * y_stride + row;
            if (row + LANES <= rows && column + LANES <= columns) {
                transpose_square(LANES, LANES, part);
            } else {
                part.rows = tap_min_size(rows - row, LANES);
                part.columns = tap_min_size(columns - column, LANES);
                transpose_edge(part);
            }
        }
    }
}

#endif
