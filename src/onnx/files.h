// The files that one model is read from: its own, and those beside it that hold external data.

#ifndef TAP_ONNX_FILES_H
#define TAP_ONNX_FILES_H

#include "base/file_set.h"
#include "base/mapping.h"

// One that was too large to copy.
typedef struct tap_mapped_file {
    const char *path;
    tap_file_stamp stamp;
} tap_mapped_file;

// Start zeroed. Everything read from the files lives until they are closed.
typedef struct tap_onnx_files {
    tap_arena arena;
    const char *path;   // of the main file, good from any working folder
    const char *folder; // empty, or ends with a slash
    bool is_in_memory;  // the main file is not mapped, and has no path
    tap_map by_location;
    tap_bytes **mappings;
    size_t count;
    tap_mapped_file *mapped;
    size_t mapped_count;
    tap_file_set opened;
} tap_onnx_files;

// Maps the main file.
TAP_MUST_USE tap_status tap_onnx_files_open(tap_onnx_files *files, const char *path,
                                            tap_bytes *contents);
// Maps a file that the main one names, once. Refuses a path that leaves the main file's folder.
TAP_MUST_USE tap_status tap_onnx_files_beside(tap_onnx_files *files, const char *location,
                                              tap_bytes *contents);
void tap_onnx_files_close(tap_onnx_files *files);

// Each lease is an open file, so any beyond these is only checked.
typedef struct tap_leases {
    int at[64];
    size_t count;
} tap_leases;

// Comes before any call that may read weights; see tap_lease_file. End them even after a failure.
TAP_MUST_USE tap_status tap_onnx_files_lease(const tap_onnx_files *files, tap_leases *leases);
void tap_end_leases(const tap_leases *leases);

#endif
