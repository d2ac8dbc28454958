#include "io/folder.h"

#include <stdlib.h>
#include <string.h>

#include "base/map.h"
#include "base/path.h"
#include "formats/onnx/export/encode.h"
#include "os/file.h"
#include "os/transaction.h"

typedef struct older_files {
    const char *subfolders;
    const char *pattern;
    tap_map names; // unless empty, only these match
} older_files;

struct tap_folder {
    tap_arena arena;
    char *path;
    tap_transaction *transaction;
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

static tap_status open_folder(tap_folder *folder, const char *path) {
    TAP_REQUIRE(*path, "an output folder needs a name");
    folder->path = tap_arena_string(&folder->arena, path, strlen(path));
    TAP_CHECK_ALLOC(folder->path);
    return tap_transaction_begin(path, &folder->transaction);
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

void tap_folder_free(tap_folder *folder) {
    if (!folder) {
        return;
    }
    tap_transaction_free(folder->transaction);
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
    return tap_transaction_write(folder->transaction,
                                 &(tap_new_file){path, &(tap_bytes){bytes, size}, 1});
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

static tap_status delete_superseded(tap_folder *folder, older_files older) {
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
                TAP_TRY(tap_transaction_delete(folder->transaction, files.at[k]));
            }
        }
    }
    return NULL;
}

tap_status tap_folder_commit(tap_folder *folder) {
    tap_transaction_lock(folder->transaction);
    for (size_t i = 0; i < folder->superseded_count; i++) {
        TAP_TRY(delete_superseded(folder, folder->superseded[i]));
    }
    folder->superseded_count = 0;
    return tap_transaction_commit(folder->transaction);
}
