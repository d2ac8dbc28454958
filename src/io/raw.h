// Raw files: a tensor's elements and nothing else, as qnn-net-run takes them.

#ifndef TAP_IO_RAW_H
#define TAP_IO_RAW_H

#include "os/mapping.h"
#include "tensor/tensor.h"
#include "tensortap/tools.h"

#define TAP_NATIVE_HINT "if it holds the input's own type, add --use-native-input-files"

// Gives a plain tensor in `arena`: of float32, or of the input's own type.
TAP_MUST_USE tap_status tap_parse_raw(tap_bytes file, const tap_port *port,
                                      const tap_sample_source *source, tap_arena *arena,
                                      tap_tensor *tensor);

// How many files of an input list, each like this one, fill the input's batch; 1 if it is whole.
size_t tap_raw_files_per_batch(const char *path, const tap_port *port,
                               const tap_sample_source *source);

#endif
