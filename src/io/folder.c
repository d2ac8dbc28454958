// Files are written to a hidden folder inside the real one, and moved out in order on commit.

#include "io/folder.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/map.h"
#include "base/path.h"
#include "io/listing.h"
#include "io/staging.h"
#include "onnx/encode.h"

typedef struct long_path {
    char chars[PATH_MAX];
} long_path;

typedef struct older_files {
    const char *subfolders;
    const char *pattern;
    tap_map names; // unless empty, only these match
} older_files;

struct tap_folder {
    tap_arena arena;
    char *path;
    const char **made; // the folders that had to be made, outermost first
    size_t made_count;
    tap_staging staging;
    const char **paths; // of the files written; the staged copy of each is named by its index
    size_t count;
    older_files *superseded;
    size_t superseded_count;
    const tap_samples *spared; // or NULL
};

tap_text tap_file_stem(const char *name) {
    static const char allowed[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
    tap_text stem = {"_"};
    for (size_t i = 0; name[i] && i + 1 < sizeof stem.chars; i++) {
        stem.chars[i] = (char)(strchr(allowed, name[i]) ? name[i] : '_');
    }
    return stem;
}

// Makes each missing folder of `path`, up to its last slash.
static tap_status make_parents(tap_folder *folder, const char *path) {
    for (const char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        long_path parent;
        snprintf(parent.chars, sizeof parent.chars, "%.*s", (int)(slash - path), path);
        if (access(parent.chars, F_OK) == 0) {
            continue;
        }
        const char *kept = parent.chars;
        TAP_TRY(tap_arena_keep(&folder->arena, &kept));
        TAP_APPEND(&folder->arena, folder->made, folder->made_count, kept);
        if (mkdir(kept, 0777) != 0 && errno != EEXIST) {
            return tap_fail_errno("cannot make the folder '%s'", kept);
        }
    }
    return NULL;
}

static tap_status open_folder(tap_folder *folder, const char *path) {
    TAP_REQUIRE(*path, "an output folder needs a name");
    folder->path = tap_arena_string(&folder->arena, path, strlen(path));
    const char *inside = tap_arena_format(&folder->arena, "%s/", path);
    TAP_CHECK_ALLOC(folder->path && inside);
    TAP_TRY(make_parents(folder, inside));
    return tap_staging_open(path, &folder->arena, &folder->staging);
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

static long_path staged_path(const tap_folder *folder, size_t index) {
    long_path path;
    snprintf(path.chars, sizeof path.chars, "%s/%zu", folder->staging.path, index);
    return path;
}

void tap_folder_free(tap_folder *folder) {
    if (!folder) {
        return;
    }
    tap_staging_close(&folder->staging);
    // Only those that are still empty go.
    for (size_t i = folder->made_count; i-- > 0;) {
        rmdir(folder->made[i]);
    }
    tap_arena_release(&folder->arena);
    free(folder);
}

void tap_folder_spare(tap_folder *folder, const tap_samples *samples) {
    folder->spared = samples;
}

static tap_status check_spared(const tap_folder *folder, const char *path) {
    return folder->spared ? tap_samples_check_spared(folder->spared, path) : NULL;
}

tap_status tap_folder_write(tap_folder *folder, const char *name, const void *bytes, size_t size) {
    const char *path = tap_arena_format(&folder->arena, "%s/%s", folder->path, name);
    TAP_CHECK_ALLOC(path);
    TAP_TRY(check_spared(folder, path));
    FILE *file = fopen(staged_path(folder, folder->count).chars, "wbe");
    const bool is_written = file && fwrite(bytes, 1, size, file) == size;
    if ((file && fclose(file) != 0) || !is_written) {
        return tap_fail_errno("cannot write '%s'", path);
    }
    TAP_APPEND(&folder->arena, folder->paths, folder->count, path);
    return NULL;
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

tap_status tap_folder_supersede(tap_folder *folder, const char *subfolders, const char *pattern) {
    older_files older = {subfolders, pattern};
    TAP_TRY(tap_arena_keep(&folder->arena, &older.subfolders));
    TAP_TRY(tap_arena_keep(&folder->arena, &older.pattern));
    TAP_APPEND(&folder->arena, folder->superseded, folder->superseded_count, older);
    return NULL;
}

tap_status tap_folder_supersede_names(tap_folder *folder, const char *subfolders,
                                      tap_strings names) {
    if (!names.count) {
        return NULL;
    }
    older_files older = {subfolders, "*"};
    TAP_TRY(tap_arena_keep(&folder->arena, &older.subfolders));
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.at[i];
        TAP_TRY(tap_arena_keep(&folder->arena, &name));
        TAP_TRY(tap_map_put_name(&older.names, &folder->arena, name, folder));
    }
    TAP_APPEND(&folder->arena, folder->superseded, folder->superseded_count, older);
    return NULL;
}

typedef struct path_list {
    const char **at;
    size_t count;
} path_list;

static tap_status find_superseded(tap_folder *folder, older_files older, path_list *doomed) {
    tap_arena *arena = &folder->arena;
    path_list places = {(const char *[]){folder->path}, 1};
    if (older.subfolders && strchr(older.subfolders, '*')) {
        TAP_TRY(tap_list_folder(folder->path, older.subfolders, arena, &places.at, &places.count));
    } else if (older.subfolders) {
        places.at[0] = tap_arena_format(arena, "%s/%s", folder->path, older.subfolders);
        TAP_CHECK_ALLOC(places.at[0]);
    }
    for (size_t i = 0; i < places.count; i++) {
        path_list files = {0};
        if (tap_is_folder(places.at[i])) {
            TAP_TRY(tap_list_folder(places.at[i], older.pattern, arena, &files.at, &files.count));
        }
        for (size_t k = 0; k < files.count; k++) {
            if (!older.names.count || tap_map_get_name(&older.names, tap_file_name(files.at[k]))) {
                TAP_TRY(check_spared(folder, files.at[k]));
                TAP_APPEND(arena, doomed->at, doomed->count, files.at[k]);
            }
        }
    }
    return NULL;
}

// Deletes the subfolders that led to a file, as far as they are empty.
static void prune(const tap_folder *folder, const char *file) {
    long_path path;
    snprintf(path.chars, sizeof path.chars, "%s", file);
    char *slash = strrchr(path.chars, '/');
    for (; slash > path.chars + strlen(folder->path); slash = strrchr(path.chars, '/')) {
        *slash = '\0';
        rmdir(path.chars);
    }
}

static tap_status commit(tap_folder *folder) {
    path_list doomed = {0};
    for (size_t i = 0; i < folder->superseded_count; i++) {
        TAP_TRY(find_superseded(folder, folder->superseded[i], &doomed));
    }
    for (size_t i = 0; i < doomed.count; i++) {
        if (unlink(doomed.at[i]) != 0 && errno != ENOENT) {
            return tap_fail_errno("cannot replace '%s'", doomed.at[i]);
        }
        prune(folder, doomed.at[i]);
    }
    for (size_t i = 0; i < folder->count; i++) {
        TAP_TRY(make_parents(folder, folder->paths[i]));
        if (rename(staged_path(folder, i).chars, folder->paths[i]) != 0) {
            return tap_fail_errno("cannot write '%s'", folder->paths[i]);
        }
    }
    folder->count = folder->superseded_count = 0;
    return NULL;
}

tap_status tap_folder_commit(tap_folder *folder) {
    const int turn = tap_lock_folder(folder->path);
    tap_status status = commit(folder);
    if (turn >= 0) {
        close(turn);
    }
    return status;
}
