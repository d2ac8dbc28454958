// NumPy's .npy and .npz files.

#ifndef TAP_IO_NPY_H
#define TAP_IO_NPY_H

#include "os/mapping.h"
#include "tensor/tensor.h"

// Gives a plain tensor in `arena`, whatever the file's byte order and axis order.
TAP_MUST_USE tap_status tap_npy_parse(tap_bytes file, tap_arena *arena, tap_tensor *tensor);
// The whole file for a tensor in any storage. Types that NumPy lacks are widened.
TAP_MUST_USE tap_status tap_npy_format(const tap_tensor *tensor, tap_arena *arena, tap_bytes *file);

// Appends each array of an .npz file to `feeds`, which TAP_APPEND builds.
TAP_MUST_USE tap_status tap_npz_read(const char *path, tap_arena *arena, tap_feed **feeds,
                                     size_t *count);

#endif
