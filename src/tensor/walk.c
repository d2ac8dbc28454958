#include "tensor/walk.h"

// Whether `axis` of the views continues the walk's last axis so far.
static bool continues(const tap_walk *walk, const tap_view *views, int axis, int64_t size) {
    bool continued = walk->shape.rank > 0;
    for (size_t v = 0; continued && v < walk->view_count; v++) {
        continued = walk->views[v].strides[walk->shape.rank - 1] == views[v].strides[axis] * size;
    }
    return continued;
}

void tap_walk_init(tap_walk *walk, const tap_shape *shape, const tap_view *views, size_t count) {
    walk->shape = (tap_shape){.rank = 0, .dims = {1}};
    walk->view_count = count;
    for (size_t v = 0; v < count; v++) {
        walk->views[v] = (tap_view){views[v].dtype, views[v].data, views[v].offset, {1}};
    }
    for (int axis = 0; axis < shape->rank; axis++) {
        const int64_t size = shape->dims[axis];
        if (size == 1) {
            continue;
        }
        if (continues(walk, views, axis, size)) {
            walk->shape.dims[walk->shape.rank - 1] *= size;
        } else {
            walk->shape.dims[walk->shape.rank++] = size;
        }
        for (size_t v = 0; v < count; v++) {
            walk->views[v].strides[walk->shape.rank - 1] = views[v].strides[axis];
        }
    }
    if (walk->shape.rank == 0) {
        walk->shape.rank = 1;
    }
    walk->length = (size_t)walk->shape.dims[walk->shape.rank - 1];
    walk->rows = walk->length ? tap_shape_span(&walk->shape, 0, walk->shape.rank - 1) : 0;
}

void tap_walk_row(const tap_walk *walk, size_t row, tap_run *runs) {
    const int last = walk->shape.rank - 1;
    for (size_t v = 0; v < walk->view_count; v++) {
        const tap_view *view = &walk->views[v];
        runs[v] = (tap_run){view->dtype, view->data, view->offset, view->strides[last]};
    }
    for (int axis = last - 1; axis >= 0 && row; axis--) {
        const size_t size = (size_t)walk->shape.dims[axis];
        const int64_t index = (int64_t)(row % size);
        row /= size;
        for (size_t v = 0; v < walk->view_count; v++) {
            runs[v].offset += index * walk->views[v].strides[axis];
        }
    }
}

void tap_walk_at(const tap_walk *walk, size_t position, tap_run *runs) {
    tap_walk_row(walk, position / walk->length, runs);
    for (size_t v = 0; v < walk->view_count; v++) {
        runs[v] = tap_run_advance(runs[v], position % walk->length);
    }
}

void tap_copy_view(const tap_shape *shape, tap_view source, tap_view target) {
    tap_walk walk;
    tap_walk_init(&walk, shape, (tap_view[]){source, target}, 2);
    for (size_t row = 0; row < walk.rows; row++) {
        tap_run runs[TAP_WALK_MAX_VIEWS] = {0};
        tap_walk_row(&walk, row, runs);
        tap_copy_run(runs[0], runs[1], walk.length);
    }
}
