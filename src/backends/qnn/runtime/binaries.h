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
    tap_soc soc; // that the file was compiled for, as far as it says
    tap_qnn_binary *at;
    size_t count;
    // Contexts run one at a time, so they share the spill-fill buffer of the first to be loaded.
    qnn_handle group_owner;
    bool has_no_groups; // the library has refused one
} tap_qnn_binaries;

// Opens `device`, and refuses one that cannot run the environment's compiled file.
// Close both even after a failure, the binaries first.
TAP_MUST_USE tap_status tap_qnn_binaries_open(tap_qnn_binaries *binaries,
                                              const tap_environment *environment,
                                              tap_qnn_device *device);
void tap_qnn_binaries_close(tap_qnn_binaries *binaries);
// Frees their contexts, to be loaded again when they are needed.
void tap_qnn_binaries_unload(tap_qnn_binaries *binaries);
// Refuses a device without FP16.
TAP_MUST_USE tap_status tap_qnn_binaries_require_fp16(const tap_qnn_binaries *binaries);

// Finds the graph that an EPContext node means.
TAP_MUST_USE tap_status tap_qnn_binaries_find(tap_qnn_binaries *binaries,
                                              const tap_prebuilt *prebuilt, tap_qnn_binary **binary,
                                              const tap_qnn_binary_graph **graph);
// The handle lasts until the binaries are unloaded or closed.
TAP_MUST_USE tap_status tap_qnn_binaries_load(tap_qnn_binaries *binaries, tap_qnn_binary *binary,
                                              const tap_qnn_binary_graph *graph,
                                              qnn_handle *handle);

#endif
