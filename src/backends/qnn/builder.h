// Builds one QNN graph. Lowerings speak only of our values; each becomes a QNN tensor when an op
// first uses it, with the shape that tap_qnn_held_shape gives.

#ifndef TAP_BACKENDS_QNN_BUILDER_H
#define TAP_BACKENDS_QNN_BUILDER_H

#include "backends/qnn/executable.h"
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
    tap_map names;
    tap_map op_lists; // by node name; see op_list.h
    bool only_validates;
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

// The lists end at their first empty entry.
typedef struct tap_qnn_op {
    const char *type;
    tap_value *inputs[3];
    tap_value *output;
    tap_qnn_param params[8];
    bool needs_floats; // even if its operands have encodings
} tap_qnn_op;

typedef struct tap_values {
    tap_value *const *items;
    size_t count;
} tap_values;

// Adds an op, in fixed point if its values have encodings and it can be, else in FP16.
TAP_MUST_USE tap_status tap_qnn_add(tap_qnn_builder *builder, const tap_qnn_op *op);
// The same, with these lists in place of the op's own. A NULL input is one that is left out.
TAP_MUST_USE tap_status tap_qnn_add_wide(tap_qnn_builder *builder, const tap_qnn_op *op,
                                         tap_values inputs, tap_values outputs);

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
// Replaces `*value` with the same stored elements in `shape`. Adds an op only if it must.
TAP_MUST_USE tap_status tap_qnn_reshape(tap_qnn_builder *builder, const char *role,
                                        const tap_shape *shape, tap_value **value);
// Replaces `*value` with one whose axis i is its held axis `order[i]`.
TAP_MUST_USE tap_status tap_qnn_transpose(tap_qnn_builder *builder, const char *role,
                                          const int *order, tap_value **value);
// Adds an op that gives `shape`, and reshapes that to its output if they differ.
TAP_MUST_USE tap_status tap_qnn_add_as(tap_qnn_builder *builder, const tap_qnn_op *op,
                                       const tap_shape *shape);

#endif
