#include "quantizer/weights/matrices.h"

#include <math.h>

#include "base/numbers.h"
#include "base/threads.h"

enum { DEPTH_BLOCK = 512, ROW_BLOCK = 48, FACTOR_BLOCK = 32 };

typedef struct block {
    const tap_gemm_kernel *kernel;
    tap_matrix_product p;
    float *panels;
} block;

static void pack(const void *context, size_t begin, size_t end, size_t worker) {
    (void)worker;
    const block *b = context;
    const tap_matrix_product *p = &b->p;
    const size_t nr = b->kernel->panel.nr;
    for (size_t column = begin * nr; column < end * nr; column++) {
        float *packed = b->panels + column / nr * nr * p->depth + column % nr;
        for (size_t k = 0; k < p->depth; k++) {
            packed[k * nr] =
                column < p->c.columns
                    ? p->factor * p->b.data[k * p->b.row_stride + column * p->b.column_stride]
                    : 0;
        }
    }
}

static void multiply(const void *context, size_t begin, size_t end, size_t worker) {
    (void)worker;
    const block *b = context;
    const tap_matrix_product *p = &b->p;
    const size_t count = tap_divide_up(p->c.rows, ROW_BLOCK);
    for (size_t i = begin; i < end; i++) {
        // Taking rows from both ends in turn gives each thread a like share of a triangle.
        const size_t row = (i % 2 ? count - 1 - i / 2 : i / 2) * ROW_BLOCK;
        const size_t rows = tap_min_size(ROW_BLOCK, p->c.rows - row);
        float *c = p->c.data + row * p->c.stride;
        b->kernel->run(&(tap_gemm_job){
            .rows = rows,
            .columns = p->is_lower ? tap_min_size(row + rows, p->c.columns) : p->c.columns,
            .segments = 1,
            .depth = p->depth,
            .a = p->a + row * p->a_stride,
            .a_row_bytes = p->a_stride * sizeof(float),
            .b = b->panels,
            .panel_bytes = p->depth * b->kernel->panel.nr * sizeof(float),
            .c = c,
            .c_stride = p->c.stride,
            .epilogue = {NULL, c, -INFINITY, INFINITY},
        });
    }
}

tap_status tap_multiply_add(tap_multiplier *m, const tap_matrix_product *product) {
    const size_t nr = m->kernel->panel.nr;
    const size_t panels = tap_divide_up(product->c.columns, nr);
    TAP_TRY(tap_buffer_reserve(&m->panels, panels * nr * DEPTH_BLOCK * sizeof(float), 0));
    for (size_t first = 0; first < product->depth; first += DEPTH_BLOCK) {
        block b = {m->kernel, *product, m->panels.data};
        b.p.depth = tap_min_size(DEPTH_BLOCK, product->depth - first);
        b.p.a += first;
        b.p.b.data += first * product->b.row_stride;
        tap_parallel_for(m->threads, panels, nr * b.p.depth, pack, &b);
        tap_parallel_for(m->threads, tap_divide_up(product->c.rows, ROW_BLOCK),
                         ROW_BLOCK * panels * b.p.depth, multiply, &b);
    }
    return NULL;
}

// Solves a row of a block of columns against the rows of its diagonal that come before it.
static void solve_row(const tap_f32_matrix *columns, size_t row) {
    float *x = columns->data + row * columns->stride;
    for (size_t j = 0; j < tap_min_size(row, columns->columns); j++) {
        const float *pivot_row = columns->data + j * columns->stride;
        float rest = x[j];
        for (size_t k = 0; k < j; k++) {
            rest -= x[k] * pivot_row[k];
        }
        x[j] = rest / pivot_row[j];
    }
}

static void solve_rows_below(const void *context, size_t begin, size_t end, size_t worker) {
    (void)worker;
    const tap_f32_matrix *columns = context;
    for (size_t i = begin; i < end; i++) {
        solve_row(columns, columns->columns + i);
    }
}

tap_status tap_factorize(tap_multiplier *m, const tap_f32_matrix *matrix, const float *floors) {
    const size_t stride = matrix->stride;
    for (size_t first = 0; first < matrix->columns; first += FACTOR_BLOCK) {
        float *done = matrix->data + first * stride;
        const tap_f32_matrix columns = {done + first, stride, matrix->rows - first,
                                        tap_min_size(FACTOR_BLOCK, matrix->columns - first)};
        TAP_TRY(tap_multiply_add(
            m, &(tap_matrix_product){columns, done, stride, {done, 1, stride}, first, -1}));
        for (size_t row = 0; row < columns.columns; row++) {
            solve_row(&columns, row);
            float *x = columns.data + row * stride;
            for (size_t k = 0; k < row; k++) {
                x[row] -= x[k] * x[k];
            }
            x[row] = sqrtf(fmaxf(x[row], floors[first + row]));
        }
        tap_parallel_for(m->threads, columns.rows - columns.columns,
                         columns.columns * columns.columns, solve_rows_below, &columns);
    }
    return NULL;
}
