#include "backends/qnn/compose/chain.h"

tap_chain tap_chain_from(tap_qnn_builder *builder, tap_value *value) {
    const tap_tensor *tensor = &value->tensor;
    const tap_shape stored = tap_shape_stored(&tensor->shape, tensor->storage.layout);
    const tap_dtype carried = tensor->dtype == TAP_BOOL ? TAP_INT32 : tensor->dtype;
    return (tap_chain){builder, tap_shape_pad(&stored, 1), carried, value};
}

tap_chain tap_chain_join(tap_qnn_builder *builder, const tap_qnn_op *op, tap_values inputs,
                         tap_shape shape) {
    return (tap_chain){builder, shape, inputs.items[0]->tensor.dtype, NULL, *op, inputs, shape};
}

static tap_status add_pending(tap_chain *chain, tap_value *output) {
    tap_qnn_op op = chain->pending;
    const tap_values inputs = chain->pending_inputs;
    op.output = output;
    chain->value = output;
    chain->pending.type = NULL;
    chain->pending_moves = false;
    chain->pending_inputs.count = 0;
    return inputs.count ? tap_qnn_add_wide(chain->builder, &op, inputs, (tap_values){&output, 1})
                        : tap_qnn_add(chain->builder, &op);
}

// `encoding` is for the result of an op that does more than move, and may be NULL.
static tap_status settle(tap_chain *chain, const tap_storage *encoding) {
    if (!chain->pending.type) {
        return NULL;
    }
    tap_value *output = NULL;
    TAP_TRY(tap_qnn_temporary(chain->builder, chain->pending.type, chain->dtype,
                              &chain->pending_shape, &output));
    if (chain->pending_moves) {
        tap_set_encoding(output, &chain->pending.inputs[0]->tensor.storage);
    } else if (encoding) {
        tap_set_encoding(output, encoding);
    }
    return add_pending(chain, output);
}

tap_status tap_chain_result(tap_chain *chain, tap_value **result) {
    TAP_TRY(settle(chain, NULL));
    TAP_TRY(tap_qnn_reshape(chain->builder, "reshaped", &chain->shape, &chain->value));
    if (chain->value->tensor.dtype == TAP_BOOL) {
        chain->pending = (tap_qnn_op){"Cast", {chain->value}};
        chain->pending_shape = chain->shape;
        TAP_TRY(settle(chain, NULL));
    }
    *result = chain->value;
    return NULL;
}

tap_status tap_chain_operand(tap_qnn_builder *builder, tap_shape shape, tap_value **value) {
    tap_chain chain = tap_chain_from(builder, *value);
    chain.shape = shape;
    return tap_chain_result(&chain, value);
}

tap_status tap_chain_add(tap_chain *chain, const tap_qnn_op *op, tap_shape shape) {
    tap_qnn_op next = *op;
    size_t gap = 0;
    while (next.inputs[gap]) {
        gap++;
    }
    TAP_TRY(tap_chain_result(chain, &next.inputs[gap]));
    chain->pending = next;
    chain->pending_shape = shape;
    chain->shape = shape;
    return NULL;
}

tap_status tap_chain_apply(tap_chain *chain, const char *type, tap_value *other) {
    return tap_chain_add(chain, &(tap_qnn_op){type, {NULL, other}}, chain->shape);
}

tap_status tap_chain_apply_number(tap_chain *chain, const char *type, double number) {
    tap_value *other = NULL;
    TAP_TRY(
        tap_qnn_filled(chain->builder, "number", chain->dtype, &(tap_shape){0}, number, &other));
    return tap_chain_apply(chain, type, other);
}

tap_status tap_chain_cast(tap_chain *chain, tap_dtype dtype) {
    if (tap_qnn_storage_type(dtype) != tap_qnn_storage_type(chain->dtype)) {
        TAP_TRY(tap_chain_apply(chain, "Cast", NULL));
        chain->dtype = dtype;
    }
    return NULL;
}

tap_status tap_chain_end(tap_chain *chain, tap_value *output) {
    const tap_shape held = tap_qnn_held_shape(&output->tensor);
    const bool is_still_bool = !chain->pending.type && chain->value->tensor.dtype == TAP_BOOL;
    if (!is_still_bool) {
        chain->shape = chain->pending.type ? chain->pending_shape : chain->shape;
        TAP_TRY(tap_chain_cast(chain, output->tensor.dtype));
    }
    if (chain->pending.type && tap_shape_equal(&chain->pending_shape, &held)) {
        return add_pending(chain, output);
    }
    TAP_TRY(settle(chain, &output->tensor.storage));
    return tap_qnn_add(chain->builder, &(tap_qnn_op){"Reshape", {chain->value}, output});
}
