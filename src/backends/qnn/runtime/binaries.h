// The context binaries of a compiled file, as one session holds them. Each is described when it is
// first asked about, and loaded when one of its graphs is first needed.

#ifndef TAP_BACKENDS_QNN_RUNTIME_BINARIES_H
#define TAP_BACKENDS_QNN_RUNTIME_BINARIES_H

#include "backends/qnn/runtime/executable.h"
#include "backends/qnn/runtime/system.h"

typedef struct tap_qnn_binary {
    tap_bytes bytes;
    tap_qnn_binary_info info; // has no graphs until it has been read
    qnn_handle context;
} tap_qnn_binary;

// Starts zeroed.
typedef struct tap_qnn_binaries {
    tap_arena arena;
    const tap_environment *environment;
    tap_qnn_device *device;
    tap_qnn_binary *at;
    size_t count;
} tap_qnn_binaries;

// Opens `device` for the SoC that the environment's compiled file needs, and refuses another.
// Close both even after a failure, the binaries first.
TAP_MUST_USE tap_status tap_qnn_binaries_open(tap_qnn_binaries *binaries,
                                              const tap_environment *environment,
                                              tap_qnn_device *device);
void tap_qnn_binaries_close(tap_qnn_binaries *binaries);

// Finds the graph that an EPContext node means.
TAP_MUST_USE tap_status tap_qnn_binaries_find(tap_qnn_binaries *binaries,
                                              const tap_prebuilt *prebuilt, tap_qnn_binary **binary,
                                              const tap_qnn_binary_graph **graph);
// The handle lasts until the binaries are closed.
TAP_MUST_USE tap_status tap_qnn_binaries_load(tap_qnn_binaries *binaries, tap_qnn_binary *binary,
                                              const tap_qnn_binary_graph *graph,
                                              qnn_handle *handle);

#endif
