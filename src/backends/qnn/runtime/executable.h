// A finalized QNN graph.

#ifndef TAP_BACKENDS_QNN_RUNTIME_EXECUTABLE_H
#define TAP_BACKENDS_QNN_RUNTIME_EXECUTABLE_H

#include "backends/qnn/runtime/device.h"
#include "backends/qnn/runtime/tensor.h"
#include "base/map.h"
#include "plan/backend.h"

typedef struct tap_qnn {
    tap_backend base;
    tap_qnn_device device;
} tap_qnn;

// A tensor that crosses into or out of the QNN graph on every run. The value's storage is that of
// the QNN tensor's bytes.
typedef struct tap_qnn_port {
    tap_value *value;
    const tap_node *node; // that it was made for
    const tap_qnn_tensor *tensor;
    const char *lowering; // as in tap_layer
    bool is_guard;        // an int32 output that is all zero unless an index is out of range
} tap_qnn_port;

typedef struct tap_qnn_graph {
    qnn_handle handle;
    qnn_handle context;
    tap_qnn_port *inputs;
    tap_qnn_port *outputs; // tapped tensors too, in the order produced
    size_t input_count;
    size_t output_count;
    size_t static_bytes;
    bool uses_fp16;
    tap_built_layers layers; // empty unless they are timed or saved, and in some compiled files
} tap_qnn_graph;

typedef struct tap_qnn_executable {
    tap_executable base;
    const tap_qnn *backend;
    const tap_graph *source;
    qnn_handle context; // freed with the executable; NULL if something else owns it
    tap_qnn_graph graph;
    tap_map layers_by_op; // if they are timed
    qnn_tensor *bound;    // the inputs and then the outputs, as execute takes them
} tap_qnn_executable;

// Tapped tensors that are not outputs of the graph lie one after another in scratch.
size_t tap_qnn_scratch_bytes(const tap_qnn_port *port);
// Fills in `base`, `layers_by_op` and `bound` from the other members.
TAP_MUST_USE tap_status tap_qnn_executable_finish(tap_qnn_executable *executable);
void tap_qnn_release(tap_executable *executable);

#endif
