#include "backends/qnn/runtime/open.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "backends/qnn/runtime/probe.h"
#include "backends/qnn/runtime/quiet.h"

// On x86-64 the library is an emulator, which reports this SoC whatever it is asked to be.
static bool is_emulators_answer(uint32_t id) {
#if defined(__x86_64__)
    enum { SM8350 = 30 };
    return id == SM8350;
#else
    (void)id;
    return false;
#endif
}

// Leaves `chip` zeroed if there is none.
static tap_status ask_chip(tap_qnn_device *device, tap_soc *chip) {
    const qnn_platform *platform = NULL;
    TAP_TRY(TAP_QNN_CALL(device->call, device_get_platform, device->log, &platform));
    const qnn_htp_hardware *htp = platform->device_count ? platform->devices[0].htp : NULL;
    device->is_emulator = htp && is_emulators_answer(htp->soc);
    if (htp && !device->is_emulator) {
        *chip = tap_soc_with_id(htp->soc);
        chip->arch = (int)htp->arch;
        chip->vtcm_mb = (int)htp->vtcm_megabytes;
    }
    return TAP_QNN_CALL(device->call, device_free_platform, device->log, platform);
}

static tap_status choose_soc(const tap_options *options, const char *emulated_soc,
                             tap_qnn_device *device) {
    tap_soc chip = {0};
    TAP_TRY(tap_qnn_is_htp(device) ? ask_chip(device, &chip) : NULL);
    if (options->soc) {
        return NULL;
    }
    if (device->is_emulator || !tap_qnn_is_htp(device)) {
        return tap_soc_find(emulated_soc ? emulated_soc : "SM8650", &device->soc);
    }
    if (!chip.arch) {
        return tap_fail(TAP_DEVICE_FAILED,
                        "the device reports no NPU; if it has one, name its SoC with --soc");
    }
    device->soc = chip;
    return NULL;
}

static tap_status read_tuning(const tap_options *options, tap_qnn_device *device) {
    enum { MOST_HVX_THREADS = 16 };
    device->optimization_level = options->htp_graph_finalization_optimization_mode;
    device->vtcm_mb = options->vtcm_mb;
    device->hvx_threads = options->hvx_threads;
    TAP_REQUIRE(device->optimization_level >= 0 && device->optimization_level <= 3,
                "there is no optimization mode %d; choose from 0 to 3", device->optimization_level);
    TAP_REQUIRE(device->vtcm_mb >= 0 && device->vtcm_mb <= device->soc.vtcm_mb,
                "cannot use %d MB of VTCM; %s has %d", device->vtcm_mb, device->soc.name,
                device->soc.vtcm_mb);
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

static tap_status create_device(tap_qnn_device *device) {
    // SDK 2.47 moved the id from the second word to the third, so it is written in both.
    const qnn_htp_setting soc = {{QNN_HTP_DEVICE_SOC, device->soc.id, device->soc.id}};
    const qnn_config *const configs[] = {&(qnn_config){.value = &soc}, NULL};
    tap_status status =
        TAP_QNN_CALL(device->call, device_create, device->log, configs, &device->device);
    if (device->is_emulator && !device->soc.arch && tap_dismiss(&status, TAP_DEVICE_FAILED)) {
        return tap_fail(TAP_INVALID,
                        "unknown SoC '%s': Qualcomm's library has none with that id; check it, or "
                        "use a newer SDK",
                        device->soc.name);
    }
    return status;
}

// A build id starts as "v2.47".
static tap_status read_abilities(tap_qnn_device *device) {
    const char *build = NULL;
    TAP_TRY(TAP_QNN_CALL(device->call, backend_get_build_id, &build));
    char *rest = NULL;
    const long major = build && *build == 'v' ? strtol(build + 1, &rest, 10) : 0;
    const long minor = major && *rest == '.' ? strtol(rest + 1, NULL, 10) : 0;
    device->takes_float_blocks = major > 2 || (major == 2 && minor >= 47);
    return NULL;
}

static tap_status open_htp(const tap_options *options, tap_qnn_device *device) {
    tap_soc *soc = &device->soc;
    TAP_TRY(hold_library_open(device->call));
    TAP_TRY(create_device(device));
    TAP_TRY(read_abilities(device));
    const bool is_hidden = tap_qnn_hide_output(options);
    tap_status status = soc->arch ? NULL : tap_qnn_probe_hardware(device, soc);
    tap_qnn_restore_output(is_hidden);
    TAP_TRY(status);
    TAP_REQUIRE(soc->arch >= TAP_OLDEST_ARCH,
                "SoC %s has a DSP that is older than Hexagon %d, and no NPU; use the cpu backend",
                soc->name, TAP_OLDEST_ARCH);
    if (!tap_soc_with_id(soc->id).arch && soc->arch > TAP_OLDEST_ARCH) {
        TAP_TRY(tap_qnn_probe_fp16(device, &soc->has_fp16));
    }
    tap_qnn_device_vote(device);
    return NULL;
}

tap_status tap_qnn_device_open(const tap_options *options, const char *emulated_soc,
                               tap_qnn_device *device) {
    TAP_TRY(tap_qnn_find_power_mode(options->htp_performance_mode, &device->power_mode));
    // A wrong name is refused even where there is no library.
    TAP_TRY(options->soc ? tap_soc_find(options->soc, &device->soc) : NULL);
    TAP_TRY(tap_qnn_library_load(options, &device->library));
    device->call = &device->library.provider->call;
    TAP_TRY(TAP_QNN_CALL(device->call, log_create, tap_qnn_log, QNN_LOG_ERRORS, &device->log));
    TAP_TRY(TAP_QNN_CALL(device->call, backend_create, device->log, NULL, &device->backend));
    tap_qnn_count_backends(1);
    TAP_TRY(choose_soc(options, emulated_soc, device));
    TAP_TRY(tap_qnn_is_htp(device) ? open_htp(options, device) : NULL);
    return read_tuning(options, device);
}

// A failure to free leaves nothing that a caller could do.
void tap_qnn_device_close(tap_qnn_device *device) {
    tap_qnn_withdraw_vote(&device->vote);
    tap_status_free(device->refused_vote);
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

static tap_status describe(const tap_qnn_device *device, tap_qnn_info *info) {
    const char *build = NULL;
    TAP_TRY(TAP_QNN_CALL(device->call, backend_get_build_id, &build));
    const uint32_t *version = device->library.provider->core_version;
    snprintf(info->path, sizeof info->path, "%s", device->library.path);
    snprintf(info->build, sizeof info->build, "%s", build);
    snprintf(info->api_version, sizeof info->api_version, "%u.%u.%u", version[0], version[1],
             version[2]);
    snprintf(info->soc, sizeof info->soc, "%s", device->soc.name);
    return NULL;
}

tap_status tap_qnn_describe(const tap_options *options, tap_qnn_info *info) {
    tap_qnn_device device = {0};
    tap_status status = tap_qnn_device_open(options, NULL, &device);
    status = status ? status : describe(&device, info);
    tap_qnn_device_close(&device);
    return status;
}
