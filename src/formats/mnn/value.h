// The ONNX values and nodes that an MNN op becomes, with what is known of them before a run.

#ifndef TAP_FORMATS_MNN_VALUE_H
#define TAP_FORMATS_MNN_VALUE_H

#include "formats/onnx/builder.h"
#include "ops/op.h"

// NC4HW4 has the dimensions of NCHW, and differs from it only in how some ops read it.
typedef enum tap_mnn_format { TAP_MNN_NCHW, TAP_MNN_NHWC, TAP_MNN_NC4HW4 } tap_mnn_format;

typedef struct tap_mnn_value {
    tap_value value; // its type is known; its rank and its sizes are -1 where they are not
    tap_mnn_format format;
    struct tap_mnn_node *producer;
    bool is_written; // to the builder, under its final name
} tap_mnn_value;

typedef struct tap_mnn_values {
    tap_mnn_value *const *at; // NULL for an optional one that is left out
    size_t count;
} tap_mnn_values;

typedef struct tap_mnn_attributes {
    const tap_attribute *at;
    size_t count;
} tap_mnn_attributes;

typedef struct tap_mnn_node {
    const tap_op *op;
    tap_mnn_attributes attributes;
    tap_mnn_values inputs;
    tap_mnn_values outputs;
    tap_builder_bodies bodies;
} tap_mnn_node;

static inline tap_dtype tap_mnn_dtype(const tap_mnn_value *x) {
    return x->value.tensor.dtype;
}

static inline int tap_mnn_rank(const tap_mnn_value *x) {
    return x->value.tensor.shape.rank;
}

// -1 if it is unknown.
static inline int64_t tap_mnn_size(const tap_mnn_value *x, int axis) {
    return axis >= 0 && axis < tap_mnn_rank(x) ? x->value.tensor.shape.dims[axis] : -1;
}

// The number of elements, or -1.
int64_t tap_mnn_count(const tap_mnn_value *x);

// NULL unless there is a value, and it is constant.
static inline const tap_tensor *tap_mnn_known(const tap_mnn_value *x) {
    return x && tap_is_constant(&x->value) ? &x->value.tensor : NULL;
}

// Input `index` of the node that gives `x`, if that is an `op`; or else NULL. Looks past copies.
tap_mnn_value *tap_mnn_operand(const tap_mnn_value *x, const tap_op *op, size_t index);

// A shape of this rank, or of none, with no size known.
tap_shape tap_mnn_open_shape(int64_t rank);

// Sets what can be known of a node's outputs. Small results of constants become constants, in
// `arena`.
TAP_MUST_USE tap_status tap_mnn_infer(const tap_mnn_node *node, tap_arena *arena,
                                      tap_arena *scratch);

#endif
