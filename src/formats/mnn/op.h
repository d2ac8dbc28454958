// One of MNN's ops while it is translated. Each file in ops/ translates a family of them, and names
// the slots of their tables.

#ifndef TAP_FORMATS_MNN_OP_H
#define TAP_FORMATS_MNN_OP_H

#include "formats/flatbuffer/table.h"
#include "formats/mnn/idioms.h"

typedef struct tap_mnn_op tap_mnn_op;

typedef struct tap_mnn_op_type {
    int32_t number;
    const char *name;
    // Sets every output. NULL for a type that is known only by name.
    tap_status (*translate)(tap_mnn_emitter *e, tap_mnn_op *op);
    int tag; // of the table of its parameters; any other table is ignored
    size_t least_inputs;
    size_t most_outputs; // 0 for exactly one
    const void *detail;  // for a function that several types share
} tap_mnn_op_type;

struct tap_mnn_op {
    const tap_mnn_op_type *type;
    struct tap_mnn_importer *importer;
    tap_table table; // the Op itself
    tap_table params;
    tap_mnn_values inputs;
    tap_mnn_value **outputs;
    size_t output_count;
    tap_mnn_format format; // of the outputs; that of the first input unless it is changed
    bool keeps_formats;    // each output has its own instead
    // The TensorQuantInfo of the first input and the first output, if they have one.
    tap_table input_encoding;
    tap_table output_encoding;
};

enum {
    TAP_MNN_OP_INPUTS,
    TAP_MNN_OP_TAG,
    TAP_MNN_OP_PARAMS,
    TAP_MNN_OP_NAME,
    TAP_MNN_OP_OUTPUTS,
    TAP_MNN_OP_TYPE,
    TAP_MNN_OP_FORMAT,
    TAP_MNN_OP_EXTERNAL_PATH,
};

enum { TAP_MNN_INPUT_TYPE = 34, TAP_MNN_CONST_TYPE = 11, TAP_MNN_PLUGIN_TYPE = 256 };

// Each list ends with `{0}`.
extern const tap_mnn_op_type tap_mnn_control_ops[], tap_mnn_conv_ops[], tap_mnn_elementwise_ops[],
    tap_mnn_image_ops[], tap_mnn_indexing_ops[], tap_mnn_int8_ops[], tap_mnn_layer_ops[],
    tap_mnn_pool_ops[], tap_mnn_resize_ops[], tap_mnn_shaping_ops[], tap_mnn_slicing_ops[];

// NULL past the last.
static inline tap_mnn_value *tap_mnn_input(const tap_mnn_op *op, size_t index) {
    return index < op->inputs.count ? op->inputs.at[index] : NULL;
}

static inline tap_status tap_mnn_give(tap_mnn_op *op, tap_mnn_value *y) {
    op->outputs[0] = y;
    return NULL;
}

// Ops on images work on NCHW. These take the first input there, and a result back.

static inline tap_mnn_value *tap_mnn_image(tap_mnn_emitter *e, const tap_mnn_op *op) {
    tap_mnn_value *x = op->inputs.at[0];
    return op->format == TAP_MNN_NHWC ? tap_mnn_channels_first(e, x) : x;
}

static inline tap_status tap_mnn_give_image(tap_mnn_emitter *e, tap_mnn_op *op, tap_mnn_value *y) {
    return tap_mnn_give(op, op->format == TAP_MNN_NHWC ? tap_mnn_channels_last(e, y) : y);
}

// A failure for a form of the op that has no translation.
#define TAP_MNN_LACKS(what, ...)                                                                   \
    tap_fail(TAP_UNSUPPORTED,                                                                      \
             what " is not supported; use the model that this was converted from", __VA_ARGS__)

#endif
