#include "backends/cpu/routines/copy.h"

#include <string.h>

// A tile stays in the first-level cache. A line below SHORT_LINE bytes does not repay a call.
enum { TILE_BYTES = 16384, SQUARE_SIDE = 64, SHORT_LINE = 32 };

static void move_lines(const tap_copy *copy, const tap_copy_tile *tile, const char *x, char *y) {
    const size_t bytes = tile->columns * copy->element_bytes;
    for (ptrdiff_t row = 0; row < (ptrdiff_t)tile->rows; row++) {
        memcpy(y + row * tile->y_row, x + row * tile->x_row, bytes);
    }
}

// Each line repeats one element.
static void fill_lines(const tap_copy *copy, const tap_copy_tile *tile, const char *x, char *y) {
    const size_t bytes = tile->columns * copy->element_bytes;
    for (ptrdiff_t row = 0; row < (ptrdiff_t)tile->rows; row++) {
        // Every size of element divides the pattern's.
        uint64_t word = 0;
        memcpy(&word, x + row * tile->x_row, copy->element_bytes);
        for (size_t bits = 8 * copy->element_bytes; bits < 64; bits *= 2) {
            word |= word << bits;
        }
        const uint64_t pattern[] = {word, word, word, word};
        char *line = y + row * tile->y_row;
        size_t done = 0;
        for (; done + sizeof pattern <= bytes; done += sizeof pattern) {
            memcpy(line + done, pattern, sizeof pattern);
        }
        memcpy(line + done, pattern, bytes - done);
    }
}

static void transpose(const tap_copy *copy, const tap_copy_tile *tile, const char *x, char *y) {
    copy->kernels->transpose((const float *)x, (size_t)tile->x_column / sizeof(float), (float *)y,
                             (size_t)tile->y_row / sizeof(float), tile->columns, tile->rows);
}

static void interleave(const tap_copy *copy, const tap_copy_tile *tile, const char *x, char *y) {
    copy->kernels->interleave((const float *)x, (size_t)tile->x_column / sizeof(float), (float *)y,
                              tile->columns, tile->rows);
}

// Inlined with a constant size, so that each memcpy is one move.
static inline void move_sized(tap_copy_tile t, const char *x, char *y, size_t size) {
    for (ptrdiff_t row = 0; row < (ptrdiff_t)t.rows; row++) {
#pragma GCC unroll 4
        for (ptrdiff_t column = 0; column < (ptrdiff_t)t.columns; column++) {
            memcpy(y + row * t.y_row + column * t.y_column, x + row * t.x_row + column * t.x_column,
                   size);
        }
    }
}

static void move_elements(const tap_copy *copy, const tap_copy_tile *tile, const char *x, char *y) {
    tap_copy_tile t = *tile;
    if (t.columns * copy->element_bytes < SHORT_LINE && t.rows > t.columns) {
        t = (tap_copy_tile){t.columns, t.rows, t.x_column, t.x_row, t.y_column, t.y_row};
    }
    switch (copy->element_bytes) {
    case 1:
        move_sized(t, x, y, 1);
        break;
    case 2:
        move_sized(t, x, y, 2);
        break;
    case 4:
        move_sized(t, x, y, 4);
        break;
    default:
        move_sized(t, x, y, 8);
    }
}

// The axis that makes the rows: the source's innermost if it is not the target's too, else the
// target's next. -1 if there is only one axis.
static int row_axis(const tap_strided_copy *t) {
    const int last = t->shape.rank - 1;
    for (int axis = 0; axis < last && t->source.strides[last] > 1; axis++) {
        if (t->source.strides[axis] == 1) {
            return axis;
        }
    }
    return last - 1;
}

static void choose_method(tap_copy *copy, bool is_aligned) {
    const tap_copy_tile *m = &copy->matrix;
    const ptrdiff_t size = (ptrdiff_t)copy->element_bytes;
    const bool writes_lines = m->y_column == size;
    const bool is_long = m->columns * copy->element_bytes >= SHORT_LINE;
    const bool is_transposed = m->x_row == size && m->x_column > size;
    copy->move = move_elements;
    if (writes_lines && is_long && m->x_column == size) {
        copy->move = move_lines;
    } else if (writes_lines && is_long && m->x_column == 0) {
        copy->move = fill_lines;
    } else if (writes_lines && is_transposed && is_aligned && size == sizeof(float)) {
        const bool is_dense = m->y_row == size * (ptrdiff_t)m->columns;
        copy->move = is_dense && m->columns <= TAP_MOST_INTERLEAVED ? interleave : transpose;
    }
    const size_t elements = TILE_BYTES / copy->element_bytes;
    const size_t widest = is_transposed ? tap_max_size(SQUARE_SIDE, elements / m->rows) : elements;
    copy->tile_columns = tap_min_size(m->columns, widest / SQUARE_SIDE * SQUARE_SIDE);
    copy->tile_rows = elements / copy->tile_columns;
    if (is_transposed) {
        copy->tile_rows = tap_round_up(copy->tile_rows, SQUARE_SIDE);
    }
    copy->tile_rows = tap_min_size(copy->tile_rows, m->rows);
}

tap_copy tap_copy_plan(const tap_kernels *kernels, const tap_strided_copy *strided_copy,
                       bool is_aligned) {
    tap_copy copy = {kernels, .element_bytes = tap_dtype_bytes(strided_copy->to->storage.dtype, 1)};
    const int64_t size = (int64_t)copy.element_bytes;
    tap_shape batch = strided_copy->shape;
    const int last = batch.rank - 1;
    copy.matrix = (tap_copy_tile){
        .rows = 1,
        .columns = (size_t)batch.dims[last],
        .x_column = strided_copy->source.strides[last] * size,
        .y_column = strided_copy->target.strides[last] * size,
    };
    batch.dims[last] = 1;
    const int axis = row_axis(strided_copy);
    if (axis >= 0) {
        copy.matrix.rows = (size_t)batch.dims[axis];
        copy.matrix.x_row = strided_copy->source.strides[axis] * size;
        copy.matrix.y_row = strided_copy->target.strides[axis] * size;
        batch.dims[axis] = 1;
    }
    tap_walk_init(&copy.batch, &batch, (tap_view[]){strided_copy->source, strided_copy->target}, 2);
    choose_method(&copy, is_aligned);
    return copy;
}

typedef struct job {
    const tap_copy *copy;
    const char *from;
    char *to;
    size_t tiles_across;
    size_t tiles; // of one matrix
} job;

static void move_tiles(const void *context, size_t begin, size_t end, size_t worker) {
    (void)worker;
    const job *j = context;
    const tap_copy *copy = j->copy;
    const ptrdiff_t size = (ptrdiff_t)copy->element_bytes;
    for (size_t item = begin; item < end; item++) {
        tap_run runs[TAP_WALK_MAX_VIEWS];
        tap_walk_at(&copy->batch, item / j->tiles, runs);
        const size_t row = item % j->tiles / j->tiles_across * copy->tile_rows;
        const size_t column = item % j->tiles % j->tiles_across * copy->tile_columns;
        tap_copy_tile tile = copy->matrix;
        tile.rows = tap_min_size(copy->tile_rows, tile.rows - row);
        tile.columns = tap_min_size(copy->tile_columns, tile.columns - column);
        const ptrdiff_t x = (ptrdiff_t)row * tile.x_row + (ptrdiff_t)column * tile.x_column;
        const ptrdiff_t y = (ptrdiff_t)row * tile.y_row + (ptrdiff_t)column * tile.y_column;
        copy->move(copy, &tile, j->from + (runs[0].offset * size + x),
                   j->to + (runs[1].offset * size + y));
    }
}

void tap_copy_execute(const tap_copy *copy, tap_threads *threads, const void *from, void *to) {
    const size_t across = tap_divide_up(copy->matrix.columns, copy->tile_columns);
    const job j = {copy, from, to, across,
                   across * tap_divide_up(copy->matrix.rows, copy->tile_rows)};
    const size_t cost = copy->tile_rows * copy->tile_columns * copy->element_bytes / 16 + 16;
    tap_parallel_for(threads, copy->batch.rows * copy->batch.length * j.tiles, cost, move_tiles,
                     &j);
}
