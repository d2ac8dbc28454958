// Adds NodeProtos and initializers for one node of the graph being exported.

#ifndef TAP_FORMATS_ONNX_EXPORT_EMIT_H
#define TAP_FORMATS_ONNX_EXPORT_EMIT_H

#include "formats/onnx/export/state.h"

// Running out of memory is remembered in the messages.
typedef struct tap_emitter {
    tap_exporter *exporter;
    const tap_node *node;
    const char *path; // that the importer will put in front of the names of this graph's nodes
    tap_message *graph;
} tap_emitter;

// Adds an initializer to the main graph, unless it has one of this name.
TAP_MUST_USE tap_status tap_emit_initializer(tap_exporter *exporter, const char *name,
                                             const tap_tensor *tensor);
// Adds the node that gives the emitter's outputs, or one whose output the graph lacks if `role` is
// set. `attributes` has fields of a NodeProto. Returns the name of its first output.
const char *tap_emit_node(const tap_emitter *emitter, const tap_op *op, const char *role,
                          tap_strings inputs, tap_message attributes);
// Adds an initializer that the graph lacks, and returns its name.
const char *tap_emit_constant(const tap_emitter *emitter, const char *role, tap_dtype dtype,
                              const tap_shape *shape, const double *values);

// The attributes that `params` stands for, but for those at their defaults.
tap_message tap_encode_params(tap_arena *arena, const tap_op *op, const void *params);

#endif
