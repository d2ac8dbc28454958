// The one place where a ggml tensor becomes one of ours.

#ifndef TAP_GGML_BINDING_H
#define TAP_GGML_BINDING_H

#include "host.h"

// Our axes, which are ggml's in reverse.
enum { BATCH, HEADS, ROWS, COLUMNS, RANK, NO_AXIS = -1 };

// Where a tensor's elements lie. A type that we lack, such as a quantised one, is seen as bytes.
typedef struct binding {
    struct ggml_tensor *root; // that owns the memory
    enum ggml_type type;
    tap_dtype dtype;
    tap_shape shape;
    int64_t strides[RANK]; // these two in elements; an axis of size 1 has stride 0
    int64_t offset;
} binding;

// False if its rows of blocks are broken up, or its strides are not whole elements.
bool can_bind(const struct ggml_tensor *tensor);
binding binding_of(const struct ggml_tensor *tensor);
// `count` positions along an axis, from `first`.
binding binding_part(binding b, int axis, int64_t first, int64_t count);
binding binding_swapped(binding b, int axis, int other);

bool binding_equals(const binding *a, const binding *b);
bool binding_is_dense(const binding *b);
// One past its last element, counted as `offset` is.
int64_t binding_end(const binding *b);
void *binding_data(const binding *b);

// The calls below reach ggml's memory, so they are for a graph that is running.

// Makes a tensor of `shape` for a session to read. That is the memory itself, unless `shape` is
// longer along one axis: then it is a copy, in which the last position is repeated.
TAP_MUST_USE tap_status binding_open(const binding *b, const tap_shape *shape, tap_tensor **tensor);
// Writes a plain result, less any padding.
TAP_MUST_USE tap_status binding_store(const binding *target, const tap_tensor *result);
// Writes the float32 rows of a plain result in the target's type. They go to the rows that
// `indices` names, as for SET_ROWS, or else to every row in turn.
TAP_MUST_USE tap_status binding_store_rows(const binding *target, const binding *indices,
                                           const tap_tensor *result);

static inline bool is_dense_matrix(const binding *b) {
    return b->shape.dims[BATCH] == 1 && b->shape.dims[HEADS] == 1 && binding_is_dense(b);
}

static inline bool is_real_matrix(const binding *b) {
    return (b->dtype == TAP_FLOAT32 || b->dtype == TAP_FLOAT16) && is_dense_matrix(b);
}

#define AXIS(axis) (1U << (axis))

#endif
