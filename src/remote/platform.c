#include "remote/platform.h"

#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "base/path.h"
#include "os/cpu.h"
#include "os/file.h"
#include "os/process.h"

#define WORKER "tensortap-worker"

// A cross build, by the name of its target in the Makefile.
typedef struct build {
    const char *name;
    const char *system; // NULL for any that has Linux's kernel
    bool loads_libraries;
} build;

// Best first. All are for aarch64.
static const build builds[] = {
    {"android", "android", true},
    {"aarch64", "linux", true},
    {"static", NULL, false},
};

// Leaves `program` as it is unless `name` is in a folder that programs near `file` are in.
static tap_status look_near(const char *file, const char *name, tap_arena *arena,
                            const char **program) {
    static const char *const folders[] = {"", "../libexec/", "../bin/"};
    for (size_t i = 0; i < TAP_COUNT_OF(folders) && !*program; i++) {
        const char *path =
            tap_arena_format(arena, "%.*s%s%s", tap_folder_length(file), file, folders[i], name);
        TAP_CHECK_ALLOC(path);
        *program = tap_file_exists(path) ? path : NULL;
    }
    return NULL;
}

// A name of NULL is a failure to make it.
static tap_status look_for(const char *name, tap_arena *arena, const char **program) {
    char path[TAP_MAX_PATH];
    TAP_CHECK_ALLOC(name);
    TAP_TRY(tap_library_path(path) ? look_near(path, name, arena, program) : NULL);
    return tap_program_path(path) ? look_near(path, name, arena, program) : NULL;
}

tap_status tap_find_worker(const char *chosen, tap_arena *arena, const char **program) {
    chosen = chosen ? chosen : getenv("TENSORTAP_WORKER");
    *program = chosen && *chosen ? chosen : NULL;
    return chosen ? tap_arena_keep(arena, program)
                  : look_for(WORKER TAP_PROGRAM_SUFFIX, arena, program);
}

static bool serves(const build *candidate, const tap_platform *platform, bool needs_npu) {
    const char *system = platform->system;
    const bool has_linux = strcmp(system, "android") == 0 || strcmp(system, "linux") == 0 ||
                           strcmp(system, "musl") == 0;
    return strcmp(platform->processor, "aarch64") == 0 &&
           (candidate->loads_libraries || !needs_npu) &&
           (candidate->system ? strcmp(candidate->system, system) == 0 : has_linux);
}

tap_status tap_find_device_worker(const tap_platform *platform, bool needs_npu, tap_arena *arena,
                                  const char **program) {
    const char *chosen = getenv("TENSORTAP_DEVICE_WORKER");
    *program = chosen && *chosen ? chosen : NULL;
    if (strcmp(platform->system, TAP_SYSTEM_NAME) == 0 &&
        strcmp(platform->processor, TAP_PROCESSOR_NAME) == 0) {
        TAP_TRY(look_for(WORKER, arena, program));
    }
    const build *wanted = NULL;
    for (const build *each = builds; each < builds + TAP_COUNT_OF(builds); each++) {
        if (serves(each, platform, needs_npu)) {
            // An installed package has the first of these, and a checkout the second.
            TAP_TRY(look_for(tap_arena_format(arena, WORKER "-%s", each->name), arena, program));
            TAP_TRY(look_for(tap_arena_format(arena, "../../%s/bin/" WORKER, each->name), arena,
                             program));
            wanted = wanted ? wanted : each;
        }
    }
    if (*program) {
        return NULL;
    }
    if (!wanted) {
        return tap_fail(
            TAP_DEVICE_FAILED,
            "there is no worker for %s on %s%s; build tensortap for it, and name its " WORKER
            " in TENSORTAP_DEVICE_WORKER",
            platform->system, platform->processor, needs_npu ? " that can use the NPU" : "");
    }
    return tap_fail(TAP_DEVICE_FAILED,
                    "there is no worker for %s on %s; run 'make %s' in tensortap's source, and "
                    "unless this program was built there too, name build/%s/bin/" WORKER
                    " in TENSORTAP_DEVICE_WORKER",
                    platform->system, platform->processor, wanted->name, wanted->name);
}
