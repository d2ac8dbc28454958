#include "backends/qnn/runtime/device.h"

#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "base/numbers.h"

static tap_status detect_soc(tap_qnn_device *device) {
    const qnn_platform *platform = NULL;
    TAP_TRY(TAP_QNN_CALL(device->call, device_get_platform, device->log, &platform));
    const qnn_htp_hardware *htp = platform->device_count ? platform->devices[0].htp : NULL;
    const uint32_t id = htp ? htp->soc : 0;
    TAP_TRY(TAP_QNN_CALL(device->call, device_free_platform, device->log, platform));
    TAP_TRY_IN(tap_soc_find_id(id, &device->soc), "cannot tell which SoC this device has");
    return NULL;
}

static bool is_htp(const tap_qnn_device *device) {
    return device->library.provider->backend_id == QNN_HTP_BACKEND_ID;
}

static tap_status read_tuning(const tap_options *options, tap_qnn_device *device) {
    enum { MOST_HVX_THREADS = 16 };
    device->optimization_level = options->htp_graph_finalization_optimization_mode;
    device->vtcm_mb = options->vtcm_mb;
    device->hvx_threads = options->hvx_threads;
    TAP_REQUIRE(device->optimization_level >= 0 && device->optimization_level <= 3,
                "there is no optimization mode %d; choose from 0 to 3", device->optimization_level);
    TAP_REQUIRE(device->vtcm_mb >= 0 && device->vtcm_mb <= device->soc->vtcm_mb,
                "cannot use %d MB of VTCM; %s has %d", device->vtcm_mb, device->soc->name,
                device->soc->vtcm_mb);
    TAP_REQUIRE(device->hvx_threads >= 0 && device->hvx_threads <= MOST_HVX_THREADS,
                "cannot use %d HVX threads; choose from 1 to %d", device->hvx_threads,
                MOST_HVX_THREADS);
    return NULL;
}

// HTP's library leaks a little each time that its last backend is freed. So a process that opens
// more than one device keeps a backend of its own to the end; freeing that at exit would crash.
static tap_status hold_library_open(const qnn_functions *call) {
    static atomic_size_t opened;
    static qnn_handle log;
    static qnn_handle backend;
    if (atomic_fetch_add(&opened, 1) != 1) {
        return NULL;
    }
    tap_qnn_count_backends(1);
    TAP_TRY(TAP_QNN_CALL(call, log_create, tap_qnn_log, QNN_LOG_ERRORS, &log));
    return TAP_QNN_CALL(call, backend_create, log, NULL, &backend);
}

static tap_status open_htp(tap_qnn_device *device, const tap_qnn_power_mode *mode) {
    TAP_TRY(hold_library_open(device->call));
    // SDK 2.47 moved the id from the second word to the third, so it is written in both.
    const qnn_htp_setting soc = {{QNN_HTP_DEVICE_SOC, device->soc->id, device->soc->id}};
    const qnn_config *const configs[] = {&(qnn_config){.value = &soc}, NULL};
    TAP_TRY(TAP_QNN_CALL(device->call, device_create, device->log, configs, &device->device));
    return mode ? tap_qnn_cast_vote(device->call, mode, &device->vote) : NULL;
}

tap_status tap_qnn_device_open(const tap_options *options, tap_qnn_device *device) {
    const tap_qnn_power_mode *mode = NULL;
    TAP_TRY(tap_qnn_find_power_mode(options->htp_performance_mode, &mode));
    if (options->soc) {
        TAP_TRY(tap_soc_find(options->soc, &device->soc));
    }
    TAP_TRY(tap_qnn_library_load(options, &device->library));
    device->call = &device->library.provider->call;
    TAP_TRY(TAP_QNN_CALL(device->call, log_create, tap_qnn_log, QNN_LOG_ERRORS, &device->log));
    TAP_TRY(TAP_QNN_CALL(device->call, backend_create, device->log, NULL, &device->backend));
    tap_qnn_count_backends(1);
    if (!device->soc) {
        // The emulator reports an old chip whatever the host.
        const bool has_chip = is_htp(device) && !TAP_QNN_IS_EMULATOR;
        TAP_TRY(has_chip ? detect_soc(device) : tap_soc_find("SM8650", &device->soc));
    }
    TAP_TRY(read_tuning(options, device));
    return is_htp(device) ? open_htp(device, mode) : NULL;
}

// A failure to free leaves nothing that a caller could do.
void tap_qnn_device_close(tap_qnn_device *device) {
    tap_qnn_withdraw_vote(&device->vote);
    if (device->device) {
        tap_status_free(TAP_QNN_CALL(device->call, device_free, device->device));
    }
    if (device->backend) {
        tap_status_free(TAP_QNN_CALL(device->call, backend_free, device->backend));
        tap_qnn_count_backends(-1);
    }
    if (device->log) {
        tap_status_free(TAP_QNN_CALL(device->call, log_free, device->log));
    }
}

tap_status tap_qnn_context_create(const tap_qnn_device *device, bool shares_weights,
                                  qnn_handle *context) {
    const qnn_htp_setting sharing = {{QNN_HTP_CONTEXT_SHARES_WEIGHTS, 0, 1}};
    const qnn_config *const configs[] = {&(qnn_config){.value = &sharing}, NULL};
    tap_qnn_note_context();
    return TAP_QNN_CALL(device->call, context_create, device->backend, device->device,
                        shares_weights && is_htp(device) ? configs : NULL, context);
}

void tap_qnn_context_free(const tap_qnn_device *device, qnn_handle context) {
    if (context) {
        tap_status_free(TAP_QNN_CALL(device->call, context_free, context, NULL));
    }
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
        if (are_wanted[i] && is_htp(device)) {
            configs[count++] = &all[i];
        }
    }
    return TAP_QNN_CALL(device->call, graph_create, context, name, configs, graph);
}

static tap_status describe(const tap_qnn_device *device, tap_qnn_info *info) {
    const char *build = NULL;
    TAP_TRY(TAP_QNN_CALL(device->call, backend_get_build_id, &build));
    const uint32_t *version = device->library.provider->core_version;
    snprintf(info->path, sizeof info->path, "%s", device->library.path);
    snprintf(info->build, sizeof info->build, "%s", build);
    snprintf(info->api_version, sizeof info->api_version, "%u.%u.%u", version[0], version[1],
             version[2]);
    snprintf(info->soc, sizeof info->soc, "%s", device->soc->name);
    return NULL;
}

tap_status tap_qnn_describe(const tap_options *options, tap_qnn_info *info) {
    tap_qnn_device device = {0};
    tap_status status = tap_qnn_device_open(options, &device);
    status = status ? status : describe(&device, info);
    tap_qnn_device_close(&device);
    return status;
}
