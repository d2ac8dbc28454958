// Visits every position of a shape in several strided views at once, a row at a time.

#ifndef TAP_TENSOR_WALK_H
#define TAP_TENSOR_WALK_H

#include "tensor/elements.h"
#include "tensor/shape.h"

// Elements addressed by an index: transposes, slices and broadcasts are all views.
typedef struct tap_view {
    tap_dtype dtype;
    void *data;
    int64_t offset;
    int64_t strides[TAP_MAX_RANK];
} tap_view;

enum { TAP_WALK_MAX_VIEWS = 4 };

// Neighbouring axes are merged wherever every view allows it, so rows are as long as can be.
typedef struct tap_walk {
    size_t rows;
    size_t length; // of a row
    tap_shape shape;
    size_t view_count;
    tap_view views[TAP_WALK_MAX_VIEWS];
} tap_walk;

void tap_walk_init(tap_walk *walk, const tap_shape *shape, const tap_view *views, size_t count);
// Fills in one run per view. Rows may be asked for in any order, from any thread.
void tap_walk_row(const tap_walk *walk, size_t row, tap_run *runs);
// The same, but the runs start at one position, counted over all the rows.
void tap_walk_at(const tap_walk *walk, size_t position, tap_run *runs);

// Copies every position of `shape`, converting as Cast does.
void tap_copy_view(const tap_shape *shape, tap_view source, tap_view target);

#endif
