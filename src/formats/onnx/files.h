// The files that one model is read from: its own, and those beside it that hold external data.

#ifndef TAP_FORMATS_ONNX_FILES_H
#define TAP_FORMATS_ONNX_FILES_H

#include "base/file_set.h"
#include "os/mapping.h"

// One that was too large to copy.
typedef struct tap_mapped_file {
    const char *path;
    tap_file_stamp stamp;
} tap_mapped_file;

typedef struct tap_external_file {
    const char *location; // as the main file names it
    tap_bytes bytes;
} tap_external_file;

// All that a model is read from, apart from any file system. The files lie in mappings.
typedef struct tap_onnx_contents {
    tap_bytes file;
    tap_external_file *external;
    size_t external_count;
    tap_feed *borrowed; // plain tensors, for the initializers that have only a name
    size_t borrowed_count;
} tap_onnx_contents;

// Start zeroed. Everything read from the files lives until they are closed.
typedef struct tap_onnx_files {
    tap_arena arena;
    const char *path;   // of the main file, good from any working folder; NULL if it has none
    const char *folder; // empty, or ends with a slash
    tap_onnx_contents contents;
    tap_map by_location;
    tap_bytes **mappings;
    size_t count;
    tap_mapped_file *mapped;
    size_t mapped_count;
    tap_file_set opened;
} tap_onnx_files;

// Each of these three sets the main file: it maps one, copies one, or borrows all the contents.
TAP_MUST_USE tap_status tap_onnx_files_open(tap_onnx_files *files, const char *path);
TAP_MUST_USE tap_status tap_onnx_files_copy(tap_onnx_files *files, tap_bytes file);
TAP_MUST_USE tap_status tap_onnx_files_borrow(tap_onnx_files *files,
                                              const tap_onnx_contents *contents);
// Maps a file that the main one names, once. Refuses a path that leaves the main file's folder.
TAP_MUST_USE tap_status tap_onnx_files_beside(tap_onnx_files *files, const char *location,
                                              tap_bytes *contents);
void tap_onnx_files_close(tap_onnx_files *files);

// Refuses to write at a path that cannot be replaced, or that is one of these files. `action` is
// what is being done to the model, such as "compiled".
TAP_MUST_USE tap_status tap_onnx_files_spare(const tap_onnx_files *files, const char *path,
                                             const char *action);

// Each lease is an open file, so any beyond these is only checked.
typedef struct tap_leases {
    int at[64];
    size_t count;
} tap_leases;

// Comes before any call that may read weights; see tap_lease_file. End them even after a failure.
TAP_MUST_USE tap_status tap_onnx_files_lease(const tap_onnx_files *files, tap_leases *leases);
void tap_end_leases(const tap_leases *leases);

#endif
