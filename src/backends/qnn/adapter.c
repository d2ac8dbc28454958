#include "backends/qnn/adapter.h"

// NULL for codes that must be shifted, which no QNN op does.
static const char *choose_op(const tap_tensor *form, bool is_input) {
    if (form->storage.scale == 0) {
        return form->storage.dtype == form->dtype ? "Reshape" : "Cast";
    }
    if (!tap_dtype_is_float(form->dtype)) {
        return NULL;
    }
    return is_input ? "Quantize" : "Dequantize";
}

static tap_status add_conversion(const tap_qnn_device *device, qnn_handle graph,
                                 tap_prebuilt_tensor *tensor, bool is_input) {
    const tap_tensor plain = tap_tensor_plain(tensor->form.dtype, &tensor->form.shape);
    tap_qnn_tensor user;
    tap_qnn_tensor wire;
    tap_qnn_tensor_describe(tensor->name, is_input ? QNN_APP_WRITE : QNN_APP_READ, &plain, &user);
    tap_qnn_tensor_describe(tensor->wire, is_input ? QNN_APP_READ : QNN_APP_WRITE, &tensor->form,
                            &wire);
    const qnn_op op = {
        .version = 1,
        .name = tensor->wire,
        .package = "qti.aisw",
        .type = choose_op(&tensor->form, is_input),
        .input_count = 1,
        .inputs = is_input ? &user.described : &wire.described,
        .output_count = 1,
        .outputs = is_input ? &wire.described : &user.described,
    };
    if (!op.type || tap_tensor_bytes(&plain) > UINT32_MAX) {
        return NULL;
    }
    tap_status refusal = TAP_QNN_CALL(device->call, backend_validate_op, device->backend, op);
    tensor->is_adapted = !refusal;
    if (refusal) {
        tap_dismiss(&refusal, TAP_BACKEND_FAILED);
        return refusal;
    }
    TAP_TRY(TAP_QNN_CALL(device->call, tensor_create, graph, op.inputs));
    TAP_TRY(TAP_QNN_CALL(device->call, tensor_create, graph, op.outputs));
    return TAP_QNN_CALL(device->call, graph_add_node, graph, op);
}

tap_status tap_qnn_build_adapter(const tap_qnn_device *device, qnn_handle context,
                                 tap_prebuilt_tensors tensors, bool is_input, bool *is_empty) {
    qnn_handle graph = NULL;
    *is_empty = true;
    TAP_TRY(tap_qnn_graph_create(device, context, "adapter", &graph));
    for (size_t i = 0; i < tensors.count; i++) {
        tap_prebuilt_tensor *tensor = &tensors.at[i];
        if (!tensor->is_tap && !tensor->is_copy) {
            TAP_TRY(add_conversion(device, graph, tensor, is_input));
            *is_empty &= !tensor->is_adapted;
        }
    }
    return *is_empty ? NULL : TAP_QNN_CALL(device->call, graph_finalize, graph, NULL, NULL);
}
