// Reads the list of one execution's tensors, as we write it or as MNN does.

#ifndef TAP_IO_MANIFEST_H
#define TAP_IO_MANIFEST_H

#include "tensor/tensor.h"

typedef struct tap_row {
    size_t index;
    const char *name;
    const char *path;
    // It has no data until loaded. In MNN's manifests it has the stored shape, and is float32 if
    // it stands for real numbers.
    tap_tensor tensor;
    // The rest are empty in MNN's.
    const char **nodes;
    size_t node_count;
    const char *backend;
    const char *op;
    const char *lowering;
    bool is_helper;
} tap_row;

typedef struct tap_manifest {
    tap_row *rows; // in the order of their indices
    size_t count;
    bool is_ours;
} tap_manifest;

// A failure names the file and the line.
TAP_MUST_USE tap_status tap_read_manifest(const char *path, tap_arena *arena,
                                          tap_manifest *manifest);
// Reads the row's file, which must be of just the tensor's size.
TAP_MUST_USE tap_status tap_load_row(tap_row *row, tap_arena *arena);
// Whether the row holds one of the model's inputs, as it was fed.
bool tap_is_input_row(const tap_row *row);

#endif
