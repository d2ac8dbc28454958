// Reads one tensor from a file, by its extension.

#ifndef TAP_IO_TENSOR_FILE_H
#define TAP_IO_TENSOR_FILE_H

#include "base/mapping.h"
#include "tensor/tensor.h"
#include "tensortap/tools.h"

// Whether `path` ends with `extension`, in any case.
bool tap_has_extension(const char *path, const char *extension);
bool tap_is_raw_file(const char *path);
bool tap_is_folder(const char *path);
// Editors on Windows put one at the start of UTF-8 text.
tap_bytes tap_without_byte_order_mark(tap_bytes text);

// All three give a plain tensor in `arena`.

// A TensorProto. `name` is "" if it has none.
TAP_MUST_USE tap_status tap_read_pb(const char *path, tap_arena *arena, const char **name,
                                    tap_tensor *tensor);
// Raw files and images say too little about themselves, so `port` and `source` fill in the rest.
TAP_MUST_USE tap_status tap_read_tensor_file(const char *path, const tap_port *port,
                                             const tap_sample_source *source, tap_arena *arena,
                                             tap_tensor *tensor);
TAP_MUST_USE tap_status tap_decode_image(tap_bytes file, const tap_port *port,
                                         const tap_sample_source *source, tap_arena *arena,
                                         tap_tensor *tensor);

#endif
