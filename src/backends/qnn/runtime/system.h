// Reads a context binary's own description of itself, through Qualcomm's System library.

#ifndef TAP_BACKENDS_QNN_RUNTIME_SYSTEM_H
#define TAP_BACKENDS_QNN_RUNTIME_SYSTEM_H

#include "backends/qnn/runtime/library.h"
#include "backends/qnn/runtime/tensor.h"
#include "os/mapping.h"

typedef struct tap_qnn_binary_port {
    tap_qnn_tensor tensor; // ready to bind
    tap_tensor form;       // plain: the type and shape of its bytes, which may be fixed-point codes
} tap_qnn_binary_port;

typedef struct tap_qnn_binary_ports {
    tap_qnn_binary_port *at;
    size_t count;
} tap_qnn_binary_ports;

typedef struct tap_qnn_binary_graph {
    const char *name;
    tap_qnn_binary_ports inputs;
    tap_qnn_binary_ports outputs;
} tap_qnn_binary_graph;

typedef struct tap_qnn_binary_info {
    tap_qnn_binary_graph *graphs;
    size_t graph_count;
    // These are 0 if the binary does not say.
    uint32_t soc;
    int arch;
    int vtcm_mb;          // the most that any of its graphs needs
    uint64_t spill_bytes; // likewise, of scratch outside VTCM
    bool shares_weights;
} tap_qnn_binary_info;

// Uses the System library beside `library`. `binary` must be aligned. The result is in `arena`.
TAP_MUST_USE tap_status tap_qnn_read_binary_info(const tap_qnn_library *library, tap_bytes binary,
                                                 tap_arena *arena, tap_qnn_binary_info *info);

#endif
