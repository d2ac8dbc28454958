#include "backends/qnn/runtime/binaries.h"

#include <stdio.h>
#include <string.h>

#include "backends/qnn/runtime/open.h"
#include "backends/qnn/runtime/quiet.h"
#include "base/buffer.h"
#include "os/memory.h"

typedef tap_status binary_reader(tap_qnn_binaries *binaries, tap_qnn_binary *binary,
                                 tap_bytes aligned);

// A binary inside a model lies at any alignment, and the library promises nothing about that.
static tap_status read_aligned(tap_qnn_binaries *binaries, tap_qnn_binary *binary,
                               binary_reader *read) {
    tap_buffer copy = {0};
    TAP_TRY(tap_buffer_reserve(&copy, binary->bytes.size, 0));
    memcpy(copy.data, binary->bytes.data, binary->bytes.size);
    tap_release_pages(binary->bytes.data, binary->bytes.size);
    const bool is_hidden = tap_qnn_hide_output(&binaries->environment->options);
    tap_status status = read(binaries, binary, (tap_bytes){copy.data, binary->bytes.size});
    tap_qnn_restore_output(is_hidden);
    tap_buffer_release(&copy);
    return status;
}

static tap_status read_info(tap_qnn_binaries *binaries, tap_qnn_binary *binary, tap_bytes aligned) {
    tap_qnn_binary_info info = {0};
    TAP_TRY(tap_qnn_read_binary_info(&binaries->device->library, aligned, &binaries->arena, &info));
    binary->info = info;
    return NULL;
}

static tap_status describe(tap_qnn_binaries *binaries, tap_qnn_binary *binary) {
    return binary->info.graphs ? NULL : read_aligned(binaries, binary, read_info);
}

// `need` says what the file has that the device lacks.
static tap_status refuse(const tap_qnn_binaries *binaries, const char *need) {
    const char *actual = binaries->device->soc.name;
    return tap_fail(
        TAP_INVALID,
        "the file was compiled for %s, not %s, and needs %s; compile the model again with --soc %s",
        binaries->soc.id ? binaries->soc.name : "another SoC", actual, need, actual);
}

// The emulator loads nearly anything, so these checks must be ours.
static tap_status check_hardware(const tap_qnn_binaries *binaries,
                                 const tap_qnn_binary_info *info) {
    const tap_soc *actual = &binaries->device->soc;
    tap_text need = {""};
    if (info->arch > actual->arch) {
        snprintf(need.chars, sizeof need.chars, "Hexagon %d where that has %d", info->arch,
                 actual->arch);
    } else if (info->vtcm_mb > actual->vtcm_mb) {
        snprintf(need.chars, sizeof need.chars, "%d MB of VTCM where that has %d", info->vtcm_mb,
                 actual->vtcm_mb);
    }
    return *need.chars ? refuse(binaries, need.chars) : NULL;
}

tap_status tap_qnn_binaries_require_fp16(const tap_qnn_binaries *binaries) {
    return binaries->device->soc.has_fp16 ? NULL : refuse(binaries, "FP16, which that lacks");
}

tap_status tap_qnn_binaries_open(tap_qnn_binaries *binaries, const tap_environment *environment,
                                 tap_qnn_device *device) {
    const tap_compiled *compiled = environment->compiled;
    *binaries = (tap_qnn_binaries){.environment = environment, .device = device};
    for (size_t i = 0; i < compiled->binary_count; i++) {
        TAP_APPEND(&binaries->arena, binaries->at, binaries->count,
                   (tap_qnn_binary){compiled->binaries[i]});
    }
    TAP_REQUIRE(binaries->count,
                "no EPContext node holds a context binary; run the file that does");
    TAP_TRY(tap_qnn_library_load(&environment->options, &device->library));
    TAP_TRY(tap_qnn_check_has_binaries(&device->library));
    TAP_TRY(describe(binaries, binaries->at));
    // Another producer's file records its SoC only in its binaries.
    binaries->soc = tap_soc_with_id(binaries->at->info.soc);
    TAP_TRY(compiled->info.soc ? tap_soc_find(compiled->info.soc, &binaries->soc) : NULL);
    TAP_TRY(tap_qnn_device_open(&environment->options, binaries->soc.id ? binaries->soc.name : NULL,
                                device));
    return check_hardware(binaries, &binaries->at->info);
}

void tap_qnn_binaries_unload(tap_qnn_binaries *binaries) {
    for (tap_qnn_binary *each = binaries->at; each != binaries->at + binaries->count; each++) {
        if (each->context != binaries->group_owner) {
            tap_qnn_context_free(binaries->device, each->context);
        }
        each->context = NULL;
    }
    tap_qnn_context_free(binaries->device, binaries->group_owner);
    binaries->group_owner = NULL;
}

void tap_qnn_binaries_close(tap_qnn_binaries *binaries) {
    tap_qnn_binaries_unload(binaries);
    tap_arena_release(&binaries->arena);
}

tap_status tap_qnn_binaries_find(tap_qnn_binaries *binaries, const tap_prebuilt *prebuilt,
                                 tap_qnn_binary **binary, const tap_qnn_binary_graph **graph) {
    for (*binary = binaries->at; *binary != binaries->at + binaries->count; ++*binary) {
        const bool is_own = (*binary)->bytes.data == prebuilt->binary.data;
        if (prebuilt->binary.size && !is_own) {
            continue;
        }
        TAP_TRY(describe(binaries, *binary));
        const tap_qnn_binary_info *info = &(*binary)->info;
        for (*graph = info->graphs; *graph < info->graphs + info->graph_count; ++*graph) {
            if ((is_own && info->graph_count == 1) || strcmp((*graph)->name, prebuilt->name) == 0) {
                return NULL;
            }
        }
    }
    return tap_fail(TAP_INVALID,
                    "no context binary has a graph named '%s'; give the node its graph's name",
                    prebuilt->name);
}

// The size of the group's buffer, which its first context settles; 0 for no group.
static uint64_t group_bytes(const tap_qnn_binaries *binaries) {
    uint64_t bytes = 0;
    for (size_t i = 0; i < binaries->count; i++) {
        bytes = tap_max_size(bytes, binaries->at[i].info.spill_bytes);
    }
    return binaries->has_no_groups ? 0 : bytes;
}

static tap_status create_context(const tap_qnn_device *device, qnn_configs configs,
                                 tap_bytes aligned, qnn_handle *context) {
    qnn_handle made = NULL;
    tap_qnn_note_context();
    TAP_TRY(TAP_QNN_CALL(device->call, context_create_from_binary, device->backend, device->device,
                         configs, aligned.data, aligned.size, &made, NULL));
    *context = made;
    return NULL;
}

static tap_status load_context(tap_qnn_binaries *binaries, tap_qnn_binary *binary,
                               tap_bytes aligned) {
    const tap_qnn_device *device = binaries->device;
    const qnn_htp_spill_group group = {QNN_HTP_CONTEXT_SPILL_GROUP, binaries->group_owner,
                                       group_bytes(binaries)};
    const qnn_config *const configs[] = {&(qnn_config){.value = &group}, NULL};
    tap_status status =
        create_context(device, group.bytes ? configs : NULL, aligned, &binary->context);
    if (group.bytes && tap_dismiss(&status, TAP_BACKEND_FAILED)) {
        binaries->has_no_groups = true;
        status = create_context(device, NULL, aligned, &binary->context);
    } else if (group.bytes && !group.first) {
        binaries->group_owner = binary->context;
    }
    TAP_TRY_IN(status,
               "cannot load the context binary on %s (use the SDK that compiled it or a later one, "
               "or compile the model again with --soc %s)",
               device->soc.name, device->soc.name);
    return NULL;
}

static tap_status load(tap_qnn_binaries *binaries, tap_qnn_binary *binary) {
    const bool is_emulator = binaries->device->is_emulator;
    if (binary->info.shares_weights && is_emulator) {
        return tap_fail(TAP_UNSUPPORTED,
                        "the file shares its weights, and Qualcomm's host emulator crashes on "
                        "loading such a binary; run it on a device, or compile it without "
                        "--share-weights");
    }
    TAP_TRY(check_hardware(binaries, &binary->info));
    binaries->has_no_groups |= is_emulator || binaries->count == 1;
    for (size_t i = 0; !binaries->has_no_groups && i < binaries->count; i++) {
        TAP_TRY(describe(binaries, &binaries->at[i]));
    }
    return read_aligned(binaries, binary, load_context);
}

tap_status tap_qnn_binaries_load(tap_qnn_binaries *binaries, tap_qnn_binary *binary,
                                 const tap_qnn_binary_graph *graph, qnn_handle *handle) {
    TAP_TRY(binary->context ? NULL : load(binaries, binary));
    const bool is_hidden = tap_qnn_hide_output(&binaries->environment->options);
    tap_status status =
        TAP_QNN_CALL(binaries->device->call, graph_retrieve, binary->context, graph->name, handle);
    tap_qnn_restore_output(is_hidden);
    return status;
}
