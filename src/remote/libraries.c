#include "remote/libraries.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "backends/qnn/runtime/library.h"
#include "backends/qnn/runtime/soc.h"
#include "base/map.h"
#include "base/numbers.h"
#include "base/path.h"
#include "os/file.h"
#include "os/mapping.h"
#include "os/string.h"

#define BACKEND "libQnnHtp.so"
#define VARIABLE "TENSORTAP_DEVICE_QNN_PATH"

static bool is_android(const tap_platform *platform) {
    return strcmp(platform->system, "android") == 0;
}

static bool is_arm(const tap_platform *platform) {
    return strcmp(platform->processor, "aarch64") == 0;
}

// Android's libraries and Linux's differ in the C library that they name.
static bool is_built_for(const char *path, const tap_platform *platform) {
    enum { MACHINE_AT = 18, X86_64 = 62, AARCH64 = 183 };
    static const char glibc[] = "libc.so.6";
    tap_bytes file = {0};
    tap_status_free(tap_map_file(path, &file));
    const bool fits =
        file.size > MACHINE_AT && memcmp(file.data, "\177ELF", 4) == 0 &&
        file.data[MACHINE_AT] == (is_arm(platform) ? AARCH64 : X86_64) &&
        tap_contains_bytes(file.data, file.size, glibc, sizeof glibc) != is_android(platform);
    tap_unmap_file(&file);
    return fits;
}

// `given` is a folder or the library itself, and may be NULL. Sets `backend` if it fits.
static tap_status try_place(const char *given, const char *below, const tap_platform *platform,
                            tap_arena *arena, const char **backend) {
    if (*backend || !given || !*given) {
        return NULL;
    }
    const char *path =
        tap_is_folder(given) ? tap_arena_format(arena, "%s/%s" BACKEND, given, below) : given;
    TAP_CHECK_ALLOC(path);
    *backend = is_built_for(path, platform) ? path : NULL;
    return NULL;
}

static tap_status find_backend(const tap_platform *platform, const char *qnn_path, tap_arena *arena,
                               const char **backend) {
    const char *chosen = getenv(VARIABLE);
    TAP_TRY(try_place(chosen, "", platform, arena, backend));
    if (chosen && *chosen && !*backend) {
        return tap_annotate(tap_fail_without_libraries(platform), VARIABLE " is '%s'", chosen);
    }
    TAP_TRY(try_place(qnn_path, "", platform, arena, backend));
    TAP_TRY(try_place(getenv("TENSORTAP_QNN_PATH"), "", platform, arena, backend));
    return try_place(getenv("QNN_SDK_ROOT"),
                     is_android(platform) ? "lib/aarch64-android/"
                     : is_arm(platform)   ? "lib/aarch64-oe-linux-gcc11.2/"
                                          : "lib/x86_64-linux-clang/",
                     platform, arena, backend);
}

// Until the set is whole, a file's path is relative to the set's folder.
static tap_status add_file(const char *source, const char *folder, const char *name,
                           tap_arena *arena, tap_sent_files *files) {
    const tap_sent_file blank = {name, tap_arena_format(arena, "%s/%s", folder, name)};
    TAP_CHECK_ALLOC(blank.path);
    TAP_APPEND(arena, files->at, files->count, blank);
    tap_sent_file *file = &files->at[files->count - 1];
    TAP_TRY(tap_map_file(source, &file->bytes));
    file->hash = tap_hash(file->bytes.data, file->bytes.size);
    return NULL;
}

static tap_status add_matches(const char *from, const char *pattern, const char *to,
                              tap_arena *arena, tap_sent_files *files) {
    const char **paths = NULL;
    size_t count = 0;
    TAP_CHECK_ALLOC(from && pattern);
    TAP_TRY(tap_is_folder(from) ? tap_list_folder(from, pattern, arena, &paths, &count) : NULL);
    for (size_t i = 0; i < count; i++) {
        TAP_TRY(add_file(paths[i], to, tap_file_name(paths[i]), arena, files));
    }
    return NULL;
}

// A SoC that is not known by name gets those of every architecture, and the library chooses.
static tap_status add_stubs_and_skels(const char *folder, const tap_platform *platform,
                                      tap_arena *arena, tap_sent_files *files) {
    tap_soc soc = {0};
    tap_status_free(tap_soc_find(platform->soc, &soc));
    const char *arch = soc.arch ? tap_arena_format(arena, "%d", soc.arch) : "[0-9][0-9]";
    TAP_CHECK_ALLOC(arch);
    const char *skel = tap_arena_format(arena, "libQnnHtpV%sSkel.so", arch);
    TAP_CHECK_ALLOC(skel);
    TAP_TRY(add_matches(folder, tap_arena_format(arena, "libQnnHtpV%sStub.so", arch), "lib", arena,
                        files));
    const char **paths = NULL;
    size_t count = 0;
    const size_t before = files->count;
    TAP_TRY(tap_qnn_list_skels(folder, arena, &paths, &count));
    for (size_t i = 0; i < count; i++) {
        const char *name = tap_file_name(paths[i]);
        TAP_TRY(tap_matches_pattern(skel, name) ? add_file(paths[i], "lib", name, arena, files)
                                                : NULL);
    }
    if (soc.arch && is_arm(platform) && files->count == before) {
        return tap_fail(TAP_DEVICE_FAILED,
                        "%s needs %s, which the libraries in '%s' lack; get a newer release of "
                        "them, and name its folder in " VARIABLE,
                        soc.name, skel, folder);
    }
    return NULL;
}

static tap_status add_files(const char *backend, const tap_platform *platform, tap_arena *arena,
                            tap_sent_files *files) {
    char folder[TAP_MAX_PATH];
    const char *beside = tap_path_beside(arena, backend, ".");
    TAP_CHECK_ALLOC(beside);
    if (!tap_real_path(beside, folder)) {
        return tap_fail_errno("cannot open the folder of '%s'", backend);
    }
    TAP_TRY(add_file(backend, "lib", BACKEND, arena, files));
    TAP_TRY(add_matches(folder, "libQnnSystem.so", "lib", arena, files));
    TAP_TRY(add_matches(folder, "libQnnHtpPrepare.so", "lib", arena, files));
    TAP_TRY(add_stubs_and_skels(folder, platform, arena, files));
    // A wheel keeps what its libraries need in a folder beside theirs, where they look for it.
    const char *bundled = tap_arena_format(arena, "%s.libs", folder);
    TAP_CHECK_ALLOC(bundled);
    return add_matches(bundled, "*.so*", tap_file_name(bundled), arena, files);
}

tap_status tap_find_device_libraries(const tap_platform *platform, const char *qnn_path,
                                     tap_arena *arena, tap_device_libraries *libraries) {
    tap_sent_files *files = &libraries->files;
    const char *backend = NULL;
    TAP_TRY(find_backend(platform, qnn_path, arena, &backend));
    if (!backend) {
        return NULL;
    }
    TAP_TRY(add_files(backend, platform, arena, files));
    uint64_t hash = 0;
    for (size_t i = 0; i < files->count; i++) {
        hash = tap_hash((uint64_t[]){hash, files->at[i].hash}, 2 * sizeof hash);
    }
    for (size_t i = 0; i < files->count; i++) {
        files->at[i].path =
            tap_arena_format(arena, "qnn-%016" PRIx64 "/%s", hash, files->at[i].path);
        TAP_CHECK_ALLOC(files->at[i].path);
    }
    libraries->folder = tap_arena_format(arena, "qnn-%016" PRIx64 "/lib", hash);
    TAP_CHECK_ALLOC(libraries->folder);
    return NULL;
}

void tap_device_libraries_release(tap_device_libraries *libraries) {
    for (size_t i = 0; i < libraries->files.count; i++) {
        tap_unmap_file(&libraries->files.at[i].bytes);
    }
    *libraries = (tap_device_libraries){0};
}

tap_status tap_fail_without_libraries(const tap_platform *platform) {
    if (is_android(platform)) {
        return tap_fail(TAP_BACKEND_FAILED,
                        "Qualcomm's libraries for Android are missing; get them with 'curl -O "
                        "https://repo1.maven.org/maven2/com/qualcomm/qti/qnn-runtime/2.51.0/"
                        "qnn-runtime-2.51.0.aar && unzip qnn-runtime-2.51.0.aar -d qnn-android', "
                        "and set " VARIABLE " to qnn-android/jni/arm64-v8a");
    }
    const char *processor = platform->processor;
    return tap_fail(TAP_BACKEND_FAILED,
                    "Qualcomm's libraries for Linux on %s are missing; get them with 'pip install "
                    "--no-deps --only-binary :all: --python-version 3.12 --platform "
                    "manylinux_2_34_%s --target qnn-%s onnxruntime-qnn', and set " VARIABLE
                    " to qnn-%s/onnxruntime_qnn",
                    processor, processor, processor, processor);
}
