// The state of building one QNN graph, and the values that it is built from. Each value becomes a
// QNN tensor when an op first uses it, with the shape that tap_qnn_held_shape gives.
//
// Lowerings write expressions (expr.h). Those choose fixed point or FP16 for each op (precision.h),
// which then goes to the library (emit.h).

#ifndef TAP_BACKENDS_QNN_BUILDER_BUILDER_H
#define TAP_BACKENDS_QNN_BUILDER_BUILDER_H

#include "backends/qnn/runtime/executable.h"
#include "backends/qnn/workarounds/workarounds.h"
#include "base/map.h"

typedef struct tap_qnn_builder {
    const tap_backend *backend;
    const tap_qnn_device *device;
    const tap_environment *environment;
    tap_graph *graph;
    tap_qnn_graph made;
    tap_arena scratch; // needed until the graph is finalized
    tap_map tensors;   // by value id
    tap_map floats;    // by the id of an encoded value: the same numbers in FP16
    tap_map guards;    // by value id; see tap_qnn_port
    tap_map names;
    tap_map op_lists; // by node name; see op_list.h
    bool only_validates;
    bool is_out_of_memory; // while making an expression
    // By value id, when only some of the graph's nodes are built: a later one reads it.
    bool *is_read_later;
    size_t marked_count;

    // These are about the node being lowered.
    const tap_node *node;
    tap_arena node_scratch;
    bool node_needs_floats;
    const char *refusal; // why it is rejected if it fails; a static string
} tap_qnn_builder;

// Whether a workaround is on, and applies to the node being lowered.
static inline bool tap_qnn_avoids(const tap_qnn_builder *builder, tap_workaround fault) {
    return tap_needs_workaround(&builder->environment->options, fault, builder->node);
}

// A scalar if `shape` has rank 0, else a tensor. The values are cast to `dtype`.
typedef struct tap_qnn_param {
    const char *name;
    tap_dtype dtype;
    tap_shape shape;
    double values[3 * TAP_QNN_MAX_RANK];
} tap_qnn_param;

#define TAP_QNN_SCALAR(name, dtype, value) ((tap_qnn_param){name, dtype, {0}, {(double)(value)}})

enum { TAP_QNN_MAX_PARAMS = 5 };

typedef struct tap_values {
    tap_value *const *items;
    size_t count;
} tap_values;

// One QNN op, with the values that it reads and writes.
typedef struct tap_qnn_op {
    const char *type;
    tap_values inputs; // NULL for one that is left out
    tap_values outputs;
    const tap_qnn_param *params; // NULL, or TAP_QNN_MAX_PARAMS that end at the first without a name
} tap_qnn_op;

// A value named "<node>/<role>" for an op to write.
TAP_MUST_USE tap_status tap_qnn_temporary(tap_qnn_builder *builder, const char *role,
                                          tap_dtype dtype, const tap_shape *shape,
                                          tap_value **value);
// The same, with the shape and layout of `model`.
TAP_MUST_USE tap_status tap_qnn_like(tap_qnn_builder *builder, const char *role, tap_dtype dtype,
                                     const tap_value *model, tap_value **value);
// A constant with the elements of `view`. A stride of 0 repeats.
TAP_MUST_USE tap_status tap_qnn_constant(tap_qnn_builder *builder, const char *role,
                                         const tap_shape *shape, tap_view view, tap_value **value);
// A constant of one repeated number.
TAP_MUST_USE tap_status tap_qnn_filled(tap_qnn_builder *builder, const char *role, tap_dtype dtype,
                                       const tap_shape *shape, double number, tap_value **value);

#endif
