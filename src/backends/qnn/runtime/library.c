#include "backends/qnn/runtime/library.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "backends/qnn/runtime/quiet.h"
#include "base/limits.h"
#include "base/path.h"
#include "os/file.h"
#include "os/library.h"

#define LIBRARY_NAME TAP_LIBRARY_NAME("QnnHtp")

#if defined(__ANDROID__)
#define SDK_FOLDER "/lib/aarch64-android"
#elif defined(_WIN32) && defined(__aarch64__)
#define SDK_FOLDER "/lib/aarch64-windows-msvc"
#elif defined(_WIN32)
#define SDK_FOLDER "/lib/x86_64-windows-msvc"
#elif defined(__aarch64__)
#define SDK_FOLDER "/lib/aarch64-oe-linux-gcc11.2"
#else
#define SDK_FOLDER "/lib/x86_64-linux-clang"
#endif

static bool is_set(const char *text) {
    return text && *text;
}

// Writes the path to try, and returns where it came from.
static const char *choose_path(const tap_options *options, char *path, size_t size) {
    const char *variable = getenv("TENSORTAP_QNN_PATH");
    const char *sdk = getenv("QNN_SDK_ROOT");
    const char *given = is_set(options->qnn_path) ? options->qnn_path : variable;
    if (is_set(given)) {
        const bool is_file = tap_describe_file(given).kind == TAP_FILE_REGULAR;
        // The loader searches for a name with no slash, rather than opening it.
        snprintf(path, size, "%s%s%s", tap_folder_length(given) ? "" : "./", given,
                 is_file ? "" : "/" LIBRARY_NAME);
        return given == variable ? "TENSORTAP_QNN_PATH" : "--qnn-path";
    }
    if (is_set(sdk)) {
        snprintf(path, size, "%s" SDK_FOLDER "/" LIBRARY_NAME, sdk);
        return "QNN_SDK_ROOT";
    }
    snprintf(path, size, LIBRARY_NAME);
    return "the loader's path";
}

static bool has_every_call(const qnn_provider *provider) {
    const qnn_functions *f = &provider->call;
    const bool has_devices =
        f->device_get_platform && f->device_free_platform && f->device_create && f->device_free;
    return f->backend_create && f->backend_get_build_id && f->backend_validate_op &&
           f->backend_free && f->context_create && f->context_free && f->graph_create &&
           f->graph_add_node && f->graph_finalize && f->graph_execute && f->tensor_create &&
           f->log_create && f->log_free &&
           (has_devices || provider->backend_id != QNN_HTP_BACKEND_ID);
}

static const qnn_provider *find_provider(tap_library *handle) {
    qnn_get_providers *get_providers =
        (qnn_get_providers *)tap_library_find(handle, "QnnInterface_getProviders");
    const qnn_provider *const *providers = NULL;
    uint32_t count = 0;
    if (!get_providers || get_providers(&providers, &count) != 0) {
        return NULL;
    }
    for (uint32_t i = 0; i < count; i++) {
        const qnn_provider *p = providers[i];
        if (p->core_version[0] == QNN_API_MAJOR && p->core_version[1] >= QNN_OLDEST_API_MINOR &&
            has_every_call(p)) {
            return p;
        }
    }
    return NULL;
}

static tap_status open_library(const tap_options *options, const char *path, const char *source,
                               tap_library **handle) {
    const bool is_hidden = tap_qnn_hide_output(options);
    const char *reason = NULL;
    *handle = tap_library_open(path, &reason);
    tap_qnn_restore_output(is_hidden);
    if (!*handle) {
        return tap_fail(TAP_BACKEND_FAILED,
                        TAP_QNN_NOT_LOADED
                        " from %s (%s); get them with 'pip "
                        "install onnxruntime-qnn', and give the folder that holds " LIBRARY_NAME
                        " in --qnn-path or TENSORTAP_QNN_PATH",
                        source, reason);
    }
    return NULL;
}

tap_status tap_qnn_library_find(const tap_options *options) {
    char path[TAP_MAX_PATH];
    const char *source = choose_path(options, path, sizeof path);
    if (tap_folder_length(path) && tap_file_exists(path)) {
        return NULL;
    }
    // Only the loader knows its own path, and it words the failure as loading would.
    tap_library *handle = NULL;
    TAP_TRY(open_library(options, path, source, &handle));
    tap_library_close(handle);
    return NULL;
}

// The NPU's own loader looks for Skel libraries in a list of folders, which it splits only at ";".
static tap_status list_for_npu(const char *folder, tap_arena *scratch) {
    const char *name = getenv("DSP_LIBRARY_PATH") ? "DSP_LIBRARY_PATH" : "ADSP_LIBRARY_PATH";
    const char *old = getenv(name);
    old = old ? old : "";
    const char *entry = tap_arena_format(scratch, ";%s;", folder);
    const char *entries = tap_arena_format(scratch, ";%s;", old);
    const char *longer = tap_arena_format(scratch, "%s%s%s", folder, *old ? ";" : "", old);
    TAP_CHECK_ALLOC(entry && entries && longer &&
                    (strstr(entries, entry) || tap_set_variable(name, longer)));
    return NULL;
}

tap_status tap_qnn_list_skels(const char *folder, tap_arena *arena, const char ***paths,
                              size_t *count) {
    static const char pattern[] = "libQnnHtpV*Skel.so";
    TAP_TRY(tap_list_folder(folder, pattern, arena, paths, count));
    const char *above = tap_arena_format(arena, "%s/..", folder);
    const char **siblings = NULL;
    size_t sibling_count = 0;
    TAP_CHECK_ALLOC(above);
    tap_status status =
        *count ? NULL : tap_list_folder(above, "hexagon-v*", arena, &siblings, &sibling_count);
    tap_dismiss(&status, TAP_IO_FAILED);
    for (size_t i = 0; i < sibling_count; i++) {
        const char *arch = tap_file_name(siblings[i]) + strlen("hexagon-v");
        const char *path =
            tap_arena_format(arena, "%s/unsigned/libQnnHtpV%sSkel.so", siblings[i], arch);
        TAP_CHECK_ALLOC(path);
        if (tap_file_exists(path)) {
            TAP_APPEND(arena, *paths, *count, path);
        }
    }
    return status;
}

static tap_status show_skels(const char *library, tap_arena *scratch) {
    const char *folder = tap_path_beside(scratch, library, ".");
    const char **skels = NULL;
    size_t count = 0;
    TAP_CHECK_ALLOC(folder);
    TAP_TRY(tap_qnn_list_skels(folder, scratch, &skels, &count));
    for (size_t i = 0; i < count; i++) {
        char real[TAP_MAX_PATH];
        const char *holder = tap_path_beside(scratch, skels[i], ".");
        TAP_CHECK_ALLOC(holder);
        TAP_TRY(tap_real_path(holder, real) ? list_for_npu(real, scratch) : NULL);
    }
    return NULL;
}

tap_status tap_qnn_library_load(const tap_options *options, tap_qnn_library *library) {
    const char *source = choose_path(options, library->path, sizeof library->path);
    tap_arena scratch = {0};
    tap_status status =
        tap_folder_length(library->path) ? show_skels(library->path, &scratch) : NULL;
    tap_arena_release(&scratch);
    tap_dismiss(&status, TAP_IO_FAILED); // loading will say what is wrong with the folder
    TAP_TRY(status);
    tap_library *handle = NULL;
    TAP_TRY(open_library(options, library->path, source, &handle));
    const bool is_hidden = tap_qnn_hide_output(options);
    library->provider = find_provider(handle);
    tap_qnn_restore_output(is_hidden);
    if (!library->provider) {
        tap_library_close(handle);
        return tap_fail(
            TAP_BACKEND_FAILED,
            "'%s' is not a QNN backend with API %d.%d or a later %d.x; use the " LIBRARY_NAME
            " of QAIRT 2.36 or later",
            library->path, QNN_API_MAJOR, QNN_OLDEST_API_MINOR, QNN_API_MAJOR);
    }
    return NULL;
}

tap_status tap_qnn_check_has_binaries(const tap_qnn_library *library) {
    const qnn_functions *f = &library->provider->call;
    if (library->provider->backend_id != QNN_HTP_BACKEND_ID || !f->context_get_binary_size ||
        !f->context_get_binary || !f->context_create_from_binary || !f->graph_retrieve) {
        return tap_fail(TAP_BACKEND_FAILED,
                        "'%s' cannot save or load the NPU's graphs; use " LIBRARY_NAME,
                        library->path);
    }
    return NULL;
}
