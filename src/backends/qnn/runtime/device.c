#include "backends/qnn/runtime/device.h"

#include <string.h>

#include "backends/qnn/runtime/shared_memory.h"
#include "base/numbers.h"

void tap_qnn_device_vote(tap_qnn_device *device) {
    tap_qnn_withdraw_vote(&device->vote);
    tap_status_free(device->refused_vote);
    tap_status refusal = device->power_mode
                             ? tap_qnn_cast_vote(device->call, device->power_mode, &device->vote)
                             : NULL;
    device->refused_vote =
        refusal
            ? tap_fail(TAP_DEVICE_FAILED,
                       "the device refused the performance mode, and chooses its own clocks: %s",
                       tap_status_message(refusal))
            : NULL;
    tap_status_free(refusal);
}

tap_status tap_qnn_context_create(const tap_qnn_device *device, bool shares_weights,
                                  qnn_handle *context) {
    const qnn_htp_setting sharing = {{QNN_HTP_CONTEXT_SHARES_WEIGHTS, 0, 1}};
    const qnn_config *const configs[] = {&(qnn_config){.value = &sharing}, NULL};
    tap_qnn_note_context();
    return TAP_QNN_CALL(device->call, context_create, device->backend, device->device,
                        shares_weights && tap_qnn_is_htp(device) ? configs : NULL, context);
}

void tap_qnn_context_free(const tap_qnn_device *device, qnn_handle context) {
    if (context) {
        tap_qnn_forget_context(context);
        tap_status_free(TAP_QNN_CALL(device->call, context_free, context, NULL));
    }
}

tap_status tap_qnn_context_save(const tap_qnn_device *device, qnn_handle context, tap_arena *arena,
                                tap_bytes *binary) {
    uint64_t size = 0;
    TAP_TRY(TAP_QNN_CALL(device->call, context_get_binary_size, context, &size));
    uint8_t *data = tap_arena_data(arena, size);
    TAP_CHECK_ALLOC(data);
    memset(data, 0, size);
    TAP_TRY(TAP_QNN_CALL(device->call, context_get_binary, context, data, size, &size));
    *binary = (tap_bytes){data, size};
    return NULL;
}

tap_status tap_qnn_graph_create(const tap_qnn_device *device, qnn_handle context, const char *name,
                                qnn_handle *graph) {
    // A size of 0 asks for all the VTCM that the SoC has; left unset, a graph gets only 4 MB.
    const qnn_htp_setting vtcm = {{QNN_HTP_GRAPH_VTCM, 0, (uint32_t)device->vtcm_mb}};
    const qnn_htp_setting threads = {{QNN_HTP_GRAPH_HVX_THREADS, 0, (uint32_t)device->hvx_threads}};
    qnn_htp_setting level = {{QNN_HTP_GRAPH_OPTIMIZATION, 0, QNN_HTP_OPTIMIZATION_LEVEL}};
    memcpy(&level.words[3], &(float){(float)device->optimization_level}, sizeof(float));
    const qnn_config all[] = {{.value = &vtcm}, {.value = &threads}, {.value = &level}};
    const bool are_wanted[] = {true, device->hvx_threads, device->optimization_level};
    const qnn_config *configs[TAP_COUNT_OF(all) + 1] = {0};
    for (size_t i = 0, count = 0; i < TAP_COUNT_OF(all); i++) {
        if (are_wanted[i] && tap_qnn_is_htp(device)) {
            configs[count++] = &all[i];
        }
    }
    return TAP_QNN_CALL(device->call, graph_create, context, name, configs, graph);
}
