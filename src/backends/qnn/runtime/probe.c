#include "backends/qnn/runtime/probe.h"

#include "backends/qnn/runtime/system.h"

// It points into itself.
typedef struct relu {
    tap_qnn_tensor x;
    tap_qnn_tensor y;
    qnn_op op;
} relu;

static void describe_relu(tap_storage storage, relu *made) {
    const tap_tensor held = {.dtype = TAP_FLOAT32, .shape = {4, {1, 1, 1, 8}}, .storage = storage};
    tap_qnn_tensor_describe("x", QNN_APP_WRITE, &held, &made->x);
    tap_qnn_tensor_describe("y", QNN_APP_READ, &held, &made->y);
    made->op = (qnn_op){.version = 1,
                        .name = "probe",
                        .package = "qti.aisw",
                        .type = "Relu",
                        .input_count = 1,
                        .inputs = &made->x.described,
                        .output_count = 1,
                        .outputs = &made->y.described};
}

// Free the context even after a failure.
static tap_status build(const tap_qnn_device *device, qnn_handle *context) {
    relu only;
    qnn_handle graph = NULL;
    describe_relu((tap_storage){TAP_UINT8, .scale = 1, .zero_point = 128}, &only);
    TAP_TRY(tap_qnn_context_create(device, false, context));
    TAP_TRY(tap_qnn_graph_create(device, *context, "probe", &graph));
    TAP_TRY(TAP_QNN_CALL(device->call, tensor_create, graph, only.op.inputs));
    TAP_TRY(TAP_QNN_CALL(device->call, tensor_create, graph, only.op.outputs));
    TAP_TRY(TAP_QNN_CALL(device->call, graph_add_node, graph, only.op));
    return TAP_QNN_CALL(device->call, graph_finalize, graph, NULL, NULL);
}

tap_status tap_qnn_probe_building(const tap_qnn_device *device) {
    qnn_handle context = NULL;
    tap_status status = build(device, &context);
    tap_qnn_context_free(device, context);
    return status;
}

tap_status tap_qnn_probe_hardware(const tap_qnn_device *device, tap_soc *soc) {
    qnn_handle context = NULL;
    tap_arena arena = {0};
    tap_bytes binary = {0};
    tap_qnn_binary_info info = {0};
    tap_status status = tap_qnn_check_has_binaries(&device->library);
    status = status ? status : build(device, &context);
    status = status ? status : tap_qnn_context_save(device, context, &arena, &binary);
    status = status ? status : tap_qnn_read_binary_info(&device->library, binary, &arena, &info);
    tap_qnn_context_free(device, context);
    tap_arena_release(&arena);
    TAP_TRY_IN(status, "cannot find out what SoC %s has", soc->name);
    soc->arch = info.arch;
    soc->vtcm_mb = info.vtcm_mb;
    return NULL;
}

tap_status tap_qnn_probe_fp16(const tap_qnn_device *device, bool *has_fp16) {
    relu only;
    describe_relu((tap_storage){TAP_FLOAT16}, &only);
    tap_status refusal = TAP_QNN_CALL(device->call, backend_validate_op, device->backend, only.op);
    *has_fp16 = !tap_dismiss(&refusal, TAP_BACKEND_FAILED);
    return refusal;
}
