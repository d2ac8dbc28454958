// The tensor behind the public handle. Inside the library it is a plain value that borrows its
// data; only the tap_tensor_create family makes one that owns anything.

#ifndef TAP_TENSOR_TENSOR_H
#define TAP_TENSOR_TENSOR_H

#include "base/arena.h"
#include "os/memory.h"
#include "tensor/walk.h"

struct tap_tensor {
    tap_dtype dtype;
    bool is_mapped; // the data lies in a mapped file, at any alignment
    tap_shape shape;
    tap_storage storage;
    void *data;
};

// A plain tensor with no data yet.
tap_tensor tap_tensor_plain(tap_dtype dtype, const tap_shape *shape);
// Refuses a tensor that tensortap may not make: one with a bad shape, or of too many bytes.
TAP_MUST_USE tap_status tap_tensor_check(tap_dtype dtype, const tap_shape *shape);
// Gives a tensor uninitialised, aligned data.
TAP_MUST_USE tap_status tap_tensor_allocate(tap_tensor *tensor, tap_arena *arena);
// Sets `plain` to the tensor itself if that is plain, else to a plain copy in `arena`.
TAP_MUST_USE tap_status tap_tensor_as_plain(const tap_tensor *tensor, tap_arena *arena,
                                            tap_tensor *plain);
// The same, but always a copy.
TAP_MUST_USE tap_status tap_tensor_clone(const tap_tensor *tensor, tap_arena *arena,
                                         tap_tensor *plain);
// The tensor itself, in whatever storage, unless it has strides; then a plain copy.
TAP_MUST_USE tap_status tap_tensor_as_dense(const tap_tensor *tensor, tap_arena *arena,
                                            tap_tensor *dense);

bool tap_tensor_is_plain(const tap_tensor *tensor);
// Whether code that expects `storage` can read the tensor's data where it is.
bool tap_tensor_is_stored_as(const tap_tensor *tensor, const tap_storage *storage);
// Whether both layouts put a shape's elements in the same order.
bool tap_layouts_coincide(const tap_shape *shape);

// The stored elements, indexed by the ONNX axes.
tap_view tap_tensor_view(const tap_tensor *tensor);
// The same, stretched to a shape that the tensor broadcasts to.
tap_view tap_tensor_broadcast(const tap_tensor *tensor, const tap_shape *shape);
// Puts the axes of a view of `like`'s shape in the order in which `like` is stored.
tap_view tap_view_stored(tap_view view, const tap_tensor *like);

// The rest take dense tensors, and count elements in stored order.

static inline tap_run tap_tensor_run(const tap_tensor *tensor, size_t offset) {
    return (tap_run){tensor->storage.dtype, tensor->data, (int64_t)offset, 1};
}

double tap_real_at(const tap_tensor *tensor, size_t index);
int64_t tap_int_at(const tap_tensor *tensor, size_t index);
void tap_set_real(const tap_tensor *tensor, size_t index, double value);
void tap_set_int(const tap_tensor *tensor, size_t index, int64_t value);
// Whether every element after the first equals it, as float values.
bool tap_tensor_is_uniform(const tap_tensor *tensor);

// All elements, widened into the arena. NULL if memory runs out.
double *tap_tensor_doubles(const tap_tensor *tensor, tap_arena *arena);
int64_t *tap_tensor_ints(const tap_tensor *tensor, tap_arena *arena);
// Zeroes the stored bytes.
void tap_tensor_clear(const tap_tensor *tensor);
// Sets all elements.
void tap_set_doubles(const tap_tensor *tensor, const double *values);
void tap_set_ints(const tap_tensor *tensor, const int64_t *values);

// As tap_session_create_tensor. `allocator` may be NULL.
TAP_MUST_USE tap_status tap_tensor_create_in(const tap_allocator *allocator, tap_dtype dtype,
                                             const tap_shape *shape, const tap_storage *storage,
                                             tap_tensor **tensor);

#endif
