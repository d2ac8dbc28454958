// Reads one tensor from a file, by its extension.

#ifndef TAP_IO_TENSOR_FILE_H
#define TAP_IO_TENSOR_FILE_H

#include "os/mapping.h"
#include "tensor/tensor.h"
#include "tensortap/tools.h"

// These go by the extension.
bool tap_is_image_file(const char *path);
bool tap_is_tensor_file(const char *path);
// In an input list, so is any file of an unknown kind.
bool tap_is_raw_file(const char *path, const tap_sample_source *source);

// Both give a plain tensor in `arena`.

// A TensorProto. `name` is "" if it has none.
TAP_MUST_USE tap_status tap_read_pb(const char *path, tap_arena *arena, const char **name,
                                    tap_tensor *tensor);
// Raw files and images say too little about themselves, so `port` and `source` fill in the rest.
TAP_MUST_USE tap_status tap_read_tensor_file(const char *path, const tap_port *port,
                                             const tap_sample_source *source, tap_arena *arena,
                                             tap_tensor *tensor);
#endif
