#include "backends/qnn/runtime/binaries.h"

#include <stdio.h>
#include <string.h>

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
    if (binaries->environment->compiled->info.shares_weights && TAP_QNN_IS_EMULATOR) {
        return tap_fail(TAP_UNSUPPORTED,
                        "the file shares its weights, and Qualcomm's host emulator crashes on "
                        "loading such a binary; run it on a device, or compile it without "
                        "--share-weights");
    }
    return binary->info.graphs ? NULL : read_aligned(binaries, binary, read_info);
}

// Another producer's file records its SoC only in its binaries, which may name one that we do not
// know.
static tap_status find_file_soc(tap_qnn_binaries *binaries, const tap_soc **soc) {
    const tap_environment *environment = binaries->environment;
    if (environment->compiled->info.soc) {
        return tap_soc_find(environment->compiled->info.soc, soc);
    }
    TAP_REQUIRE(binaries->count,
                "no EPContext node holds a context binary; run the file that does");
    TAP_TRY(tap_qnn_library_load(&environment->options, &binaries->device->library));
    TAP_TRY(describe(binaries, &binaries->at[0]));
    tap_status_free(tap_soc_find_id(binaries->at[0].info.soc, soc));
    return NULL;
}

static tap_status check_soc(const tap_soc *file, const tap_soc *actual) {
    TAP_REQUIRE(!file || file == actual,
                "the file was compiled for %s, not %s; compile the model again with --soc %s",
                file->name, actual->name, actual->name);
    return NULL;
}

tap_status tap_qnn_binaries_open(tap_qnn_binaries *binaries, const tap_environment *environment,
                                 tap_qnn_device *device) {
    const tap_compiled *compiled = environment->compiled;
    *binaries = (tap_qnn_binaries){.environment = environment, .device = device};
    for (size_t i = 0; i < compiled->binary_count; i++) {
        TAP_APPEND(&binaries->arena, binaries->at, binaries->count,
                   (tap_qnn_binary){compiled->binaries[i]});
    }
    const tap_soc *soc = NULL;
    TAP_TRY(find_file_soc(binaries, &soc));
    tap_options options = environment->options;
    if (options.soc) {
        const tap_soc *asked = NULL;
        TAP_TRY(tap_soc_find(options.soc, &asked));
        TAP_TRY(check_soc(soc, asked));
    }
    // A device is always asked what it is. The emulator can be anything.
    if (soc) {
        options.soc = TAP_QNN_IS_EMULATOR ? soc->name : NULL;
    }
    TAP_TRY(tap_qnn_device_open(&options, device));
    TAP_TRY(tap_qnn_check_has_binaries(&device->library));
    return check_soc(soc, device->soc);
}

void tap_qnn_binaries_close(tap_qnn_binaries *binaries) {
    for (size_t i = 0; i < binaries->count; i++) {
        tap_qnn_context_free(binaries->device, binaries->at[i].context);
    }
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

static tap_status load_context(tap_qnn_binaries *binaries, tap_qnn_binary *binary,
                               tap_bytes aligned) {
    const tap_qnn_device *device = binaries->device;
    qnn_handle context = NULL;
    tap_qnn_note_context();
    TAP_TRY_IN(TAP_QNN_CALL(device->call, context_create_from_binary, device->backend,
                            device->device, NULL, aligned.data, aligned.size, &context, NULL),
               "cannot load the context binary for %s (it may need a newer SDK than this one)",
               device->soc->name);
    binary->context = context;
    return NULL;
}

tap_status tap_qnn_binaries_load(tap_qnn_binaries *binaries, tap_qnn_binary *binary,
                                 const tap_qnn_binary_graph *graph, qnn_handle *handle) {
    if (!binary->context) {
        TAP_TRY(read_aligned(binaries, binary, load_context));
    }
    const bool is_hidden = tap_qnn_hide_output(&binaries->environment->options);
    tap_status status =
        TAP_QNN_CALL(binaries->device->call, graph_retrieve, binary->context, graph->name, handle);
    tap_qnn_restore_output(is_hidden);
    return status;
}
