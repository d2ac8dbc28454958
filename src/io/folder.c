// Files are written to a hidden folder inside the real one, and moved out in order on commit.

#include "io/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/map.h"
#include "io/npy.h"
#include "onnx/encode.h"

struct tap_folder {
    tap_arena arena;
    char *path;
    const char **made; // the folders that had to be made, outermost first
    size_t made_count;
    char *staging;
    const char **names; // of the files written; the staged copy of each is named by its index
    size_t count;
    size_t committed;
    tap_map taken;
};

tap_text tap_file_stem(const char *name) {
    static const char allowed[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
    tap_text stem = {"_"};
    for (size_t i = 0; name[i] && i < 100; i++) {
        stem.chars[i] = (char)(strchr(allowed, name[i]) ? name[i] : '_');
    }
    return stem;
}

// Makes each missing folder of `path`, up to its last slash.
static tap_status make_parents(tap_folder *folder, const char *path) {
    for (const char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        const char *parent = tap_arena_string(&folder->arena, path, (size_t)(slash - path));
        TAP_CHECK_ALLOC(parent);
        if (access(parent, F_OK) != 0) {
            TAP_APPEND(&folder->arena, folder->made, folder->made_count, parent);
            if (mkdir(parent, 0777) != 0 && errno != EEXIST) {
                return tap_fail_errno("cannot make the folder '%s'", parent);
            }
        }
    }
    return NULL;
}

static tap_status open_folder(tap_folder *folder, const char *path) {
    TAP_REQUIRE(*path, "an output folder needs a name");
    folder->path = tap_arena_string(&folder->arena, path, strlen(path));
    char *staging = tap_arena_format(&folder->arena, "%s/.partial-XXXXXX", path);
    TAP_CHECK_ALLOC(folder->path && staging);
    TAP_TRY(make_parents(folder, staging));
    folder->staging = mkdtemp(staging);
    return folder->staging ? NULL : tap_fail_errno("cannot write in '%s'", path);
}

tap_status tap_folder_create(const char *path, tap_folder **folder) {
    tap_folder *made = calloc(1, sizeof *made);
    TAP_CHECK_ALLOC(made);
    tap_status status = open_folder(made, path);
    if (status) {
        tap_folder_free(made);
        return status;
    }
    *folder = made;
    return NULL;
}

typedef struct long_path {
    char chars[PATH_MAX];
} long_path;

static long_path staged_path(const tap_folder *folder, size_t index) {
    long_path path;
    snprintf(path.chars, sizeof path.chars, "%s/%zu", folder->staging, index);
    return path;
}

void tap_folder_free(tap_folder *folder) {
    if (!folder) {
        return;
    }
    for (size_t i = folder->committed; i < folder->count; i++) {
        unlink(staged_path(folder, i).chars);
    }
    if (folder->staging) {
        rmdir(folder->staging);
    }
    // Only those that are still empty go.
    for (size_t i = folder->made_count; i-- > 0;) {
        rmdir(folder->made[i]);
    }
    tap_arena_release(&folder->arena);
    free(folder);
}

tap_status tap_folder_write(tap_folder *folder, const char *name, const void *bytes, size_t size) {
    char *kept = tap_arena_string(&folder->arena, name, strlen(name));
    TAP_CHECK_ALLOC(kept);
    TAP_TRY(tap_map_put_name(&folder->taken, &folder->arena, kept, kept));
    TAP_APPEND(&folder->arena, folder->names, folder->count, kept);
    const long_path path = staged_path(folder, folder->count - 1);
    FILE *file = fopen(path.chars, "wbe");
    const bool is_written = file && fwrite(bytes, 1, size, file) == size;
    if ((file && fclose(file) != 0) || !is_written) {
        tap_status status = tap_fail_errno("cannot write '%s/%s'", folder->path, name);
        unlink(path.chars);
        folder->count--;
        return status;
    }
    return NULL;
}

tap_status tap_folder_write_npy(tap_folder *folder, const char *subfolder, const char *name,
                                const tap_tensor *tensor) {
    char path[PATH_MAX];
    const int length = snprintf(path, sizeof path - 32, "%.255s%s%s", subfolder ? subfolder : "",
                                subfolder ? "/" : "", tap_file_stem(name).chars);
    snprintf(path + length, 32, ".npy");
    for (size_t n = 2; tap_map_get_name(&folder->taken, path); n++) {
        snprintf(path + length, 32, "-%zu.npy", n);
    }
    tap_arena scratch = {0};
    tap_bytes file;
    tap_status status = tap_npy_format(tensor, &scratch, &file);
    status = status ? status : tap_folder_write(folder, path, file.data, file.size);
    tap_arena_release(&scratch);
    return status;
}

static tap_status write_pb(tap_folder *folder, const char *file, const char *name,
                           const tap_tensor *tensor, tap_arena *scratch) {
    tap_tensor plain;
    TAP_TRY(tap_tensor_as_plain(tensor, scratch, &plain));
    const tap_message message = tap_encode_tensor(scratch, name, &plain);
    tap_bytes bytes;
    TAP_TRY_IN(tap_message_flatten(&message, &bytes), "cannot write tensor '%s'", name);
    return tap_folder_write(folder, file, bytes.data, bytes.size);
}

tap_status tap_folder_write_pb(tap_folder *folder, const char *file, const char *name,
                               const tap_tensor *tensor) {
    tap_arena scratch = {0};
    tap_status status = write_pb(folder, file, name, tensor, &scratch);
    tap_arena_release(&scratch);
    return status;
}

tap_status tap_folder_commit(tap_folder *folder) {
    for (; folder->committed < folder->count; folder->committed++) {
        const char *name = folder->names[folder->committed];
        const char *path = tap_arena_format(&folder->arena, "%s/%s", folder->path, name);
        TAP_CHECK_ALLOC(path);
        if (strchr(name, '/')) {
            TAP_TRY(make_parents(folder, path));
        }
        if (rename(staged_path(folder, folder->committed).chars, path) != 0) {
            return tap_fail_errno("cannot write '%s'", path);
        }
    }
    return NULL;
}

tap_status tap_folder_remove(tap_folder *folder, const char *pattern) {
    DIR *listing = opendir(folder->path);
    if (!listing) {
        return tap_fail_errno("cannot open the folder '%s'", folder->path);
    }
    tap_status status = NULL;
    for (const struct dirent *entry; !status && (entry = readdir(listing));) {
        if (fnmatch(pattern, entry->d_name, 0) == 0 &&
            unlinkat(dirfd(listing), entry->d_name, 0) != 0) {
            status = tap_fail_errno("cannot replace '%s/%s'", folder->path, entry->d_name);
        }
    }
    closedir(listing);
    return status;
}
