#include "backends/qnn/builder/precision.h"

#include <math.h>
#include <string.h>

#include "backends/qnn/builder/emit.h"
#include "backends/qnn/workarounds/workarounds.h"
#include "ops/quantized/linear.h"
#include "ops/quantized/weights.h"

// The op being added, with lists that may be changed.
typedef struct pending_op {
    tap_qnn_op op;
    tap_value **inputs;
    tap_value **outputs;
} pending_op;

static bool is_real(const tap_value *value) {
    return value && (tap_dtype_is_float(value->tensor.dtype) || tap_qnn_is_encoded(value));
}

static bool is_type(const tap_qnn_op *op, const char *type) {
    return strcmp(op->type, type) == 0;
}

// These only pick among the elements of their first input, and must keep its encoding.
static bool keeps_encoding(const tap_qnn_op *op) {
    static const char *const types[] = {
        "DepthToSpace", "Gather",       "GatherElements",
        "GatherNd",     "PoolMax2d",    "ReduceMax",
        "ReduceMin",    "Reshape",      "ResizeNearestNeighbor",
        "SpaceToDepth", "StridedSlice", "Tile",
        "Transpose",
    };
    for (size_t i = 0; i < TAP_COUNT_OF(types); i++) {
        if (is_type(op, types[i])) {
            return true;
        }
    }
    return false;
}

static tap_status convert(tap_qnn_builder *b, tap_value *from, tap_value *to) {
    const char *type = !tap_qnn_is_encoded(to)    ? "Dequantize"
                       : tap_qnn_is_encoded(from) ? "Convert"
                                                  : "Quantize";
    return tap_qnn_emit(b, &(tap_qnn_op){type, {&from, 1}, {&to, 1}});
}

// Emits the pending op, and converts each output that it replaced into the one that was asked for.
static tap_status finish(tap_qnn_builder *b, const pending_op *d, tap_values wanted) {
    TAP_TRY(tap_qnn_emit(b, &d->op));
    for (size_t i = 0; i < wanted.count; i++) {
        if (d->outputs[i] != wanted.items[i]) {
            TAP_TRY(convert(b, d->outputs[i], wanted.items[i]));
        }
    }
    return NULL;
}

static tap_status start(tap_qnn_builder *b, const tap_qnn_op *op, pending_op *d) {
    const size_t size = sizeof(tap_value *);
    d->inputs = tap_arena_copy(&b->node_scratch, op->inputs.items, op->inputs.count * size);
    d->outputs = tap_arena_copy(&b->node_scratch, op->outputs.items, op->outputs.count * size);
    TAP_CHECK_ALLOC(d->inputs && d->outputs);
    d->op = *op;
    d->op.inputs.items = d->inputs;
    d->op.outputs.items = d->outputs;
    return NULL;
}

// Replaces `*value` with the same numbers in FP16, which are made once for all who read them.
static tap_status to_floats(tap_qnn_builder *b, tap_value **value) {
    tap_value *encoded = *value;
    *value = tap_map_get(&b->floats, &encoded->id, sizeof encoded->id);
    if (*value) {
        return NULL;
    }
    TAP_TRY(tap_qnn_like(b, "dequantized", TAP_FLOAT32, encoded, value));
    TAP_TRY(tap_map_put(&b->floats, &b->scratch, &encoded->id, sizeof encoded->id, *value));
    if (!tap_is_dequantized_constant(encoded)) {
        return convert(b, encoded, *value);
    }
    (*value)->kind = TAP_VALUE_FOLDED;
    return tap_real_weights(encoded, &b->scratch, &(*value)->tensor);
}

static tap_status add_in_floats(tap_qnn_builder *b, const tap_qnn_op *op) {
    pending_op d;
    TAP_TRY(start(b, op, &d));
    for (size_t i = 0; i < op->inputs.count; i++) {
        // A constant with an encoding is a weight that its lowering chose to give so.
        if (tap_qnn_is_encoded(d.inputs[i]) && !tap_is_constant(d.inputs[i])) {
            TAP_TRY(to_floats(b, &d.inputs[i]));
        }
    }
    for (size_t i = 0; i < op->outputs.count; i++) {
        if (tap_qnn_is_encoded(d.outputs[i])) {
            TAP_TRY(tap_qnn_like(b, "unquantized", TAP_FLOAT32, d.outputs[i], &d.outputs[i]));
        }
    }
    return finish(b, &d, op->outputs);
}

// A constant of one repeated number can be encoded exactly, in the type of `model`.
static tap_status encode_uniform(tap_qnn_builder *b, const tap_value *model, tap_value **value) {
    const tap_tensor *given = &(*value)->tensor;
    if (!tap_tensor_is_uniform(given)) {
        return NULL;
    }
    const double number = tap_real_at(given, 0);
    const tap_dtype dtype = model->tensor.storage.dtype;
    const double highest = tap_dtype_highest(dtype);
    tap_tensor held = *given;
    held.storage = (tap_storage){.dtype = dtype,
                                 .layout = given->storage.layout,
                                 .scale = (float)((number != 0 ? fabs(number) : 1) / highest),
                                 .zero_point = number < 0 ? (int32_t)highest : 0};
    if (!isnormal(held.storage.scale)) {
        return NULL;
    }
    TAP_TRY(tap_tensor_allocate(&held, &b->node_scratch));
    TAP_TRY(tap_tensor_copy(given, &held));
    return tap_qnn_static(b, "encoded", &held, NULL, value);
}

static bool all_have_encoding(tap_values values, const tap_storage *encoding) {
    for (size_t i = 0; i < values.count; i++) {
        if (!tap_same_encoding(&values.items[i]->tensor.storage, encoding)) {
            return false;
        }
    }
    return true;
}

// The encoding that HTP must give the op's output, which may be the one that is wanted.
static tap_storage output_encoding(const tap_qnn_builder *b, const tap_qnn_op *op) {
    const tap_storage *input = &op->inputs.items[0]->tensor.storage;
    tap_storage wanted = op->outputs.items[0]->tensor.storage;
    if (keeps_encoding(op)) {
        return *input;
    }
    if (is_type(op, "Softmax") && tap_qnn_avoids(b, TAP_ENCODE_SOFTMAX)) {
        wanted.zero_point = 0;
    } else if (tap_qnn_avoids(b, TAP_ENCODE_HARD_SIGMOID)) {
        wanted = (tap_storage){TAP_UINT16, .scale = 1.0F / 65535};
    } else if (tap_qnn_avoids(b, TAP_ENCODE_MAX_MIN) && all_have_encoding(op->inputs, &wanted)) {
        wanted.scale *= 1 + 0x1p-10F; // too little to change an 8-bit code
    } else if (input->dtype == TAP_UINT16 && is_type(op, "Sigmoid")) {
        wanted = (tap_storage){TAP_UINT16, .scale = 1.0F / 65536};
    } else if (input->dtype == TAP_UINT16 && is_type(op, "Tanh")) {
        wanted = (tap_storage){TAP_UINT16, .scale = 1.0F / 32768, .zero_point = 32768};
    }
    return wanted;
}

static bool all_are_encoded(tap_values values) {
    for (size_t i = 0; i < values.count; i++) {
        if (is_real(values.items[i]) && !tap_qnn_is_encoded(values.items[i])) {
            return false;
        }
    }
    return true;
}

// `model` is one of the op's encoded inputs.
static tap_status add_fixed_point(tap_qnn_builder *b, const tap_qnn_op *op, const tap_value *model,
                                  pending_op *d) {
    TAP_TRY(start(b, op, d));
    for (size_t i = 0; i < op->inputs.count; i++) {
        tap_value *input = d->inputs[i];
        if (tap_is_constant(input) && is_real(input) && !tap_qnn_is_encoded(input)) {
            TAP_TRY(encode_uniform(b, model, &d->inputs[i]));
        }
    }
    const tap_storage encoding = output_encoding(b, op);
    if (!tap_same_encoding(&encoding, &d->outputs[0]->tensor.storage)) {
        TAP_TRY(tap_qnn_like(b, "encoded", TAP_FLOAT32, d->outputs[0], &d->outputs[0]));
        tap_set_encoding(d->outputs[0], &encoding);
    }
    return NULL;
}

static const tap_value *first_encoded(tap_values values) {
    for (size_t i = 0; i < values.count; i++) {
        if (tap_qnn_is_encoded(values.items[i]) && !tap_is_constant(values.items[i])) {
            return values.items[i];
        }
    }
    return NULL;
}

tap_status tap_qnn_add(tap_qnn_builder *builder, const tap_qnn_op *op, bool needs_floats) {
    const tap_value *model = first_encoded(op->inputs);
    const bool may_be_fixed = model && !needs_floats && !builder->node_needs_floats &&
                              (keeps_encoding(op) || all_are_encoded(op->outputs));
    if (!may_be_fixed) {
        return add_in_floats(builder, op);
    }
    pending_op d;
    TAP_TRY(add_fixed_point(builder, op, model, &d));
    if (!all_are_encoded(d.op.inputs)) {
        return add_in_floats(builder, op);
    }
    tap_status refusal = tap_qnn_validate(builder, &d.op);
    if (tap_dismiss(&refusal, TAP_BACKEND_FAILED)) {
        return add_in_floats(builder, op);
    }
    return refusal ? refusal : finish(builder, &d, op->outputs);
}
