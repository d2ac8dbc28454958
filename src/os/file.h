// Questions about files and folders. Paths are UTF-8, and links are followed.

#ifndef TAP_OS_FILE_H
#define TAP_OS_FILE_H

#include "base/arena.h"

// What ends a folder's name in a path that a user gives. Paths made here have only slashes.
#if defined(_WIN32)
#define TAP_SEPARATORS "/\\:"
#else
#define TAP_SEPARATORS "/"
#endif

typedef enum tap_file_kind {
    TAP_FILE_MISSING,
    TAP_FILE_REGULAR,
    TAP_FILE_FOLDER,
    TAP_FILE_SPECIAL, // such as a pipe or a device
} tap_file_kind;

// The same under every name of a file.
typedef struct tap_file_id {
    uint64_t device;
    uint64_t node;
} tap_file_id;

typedef struct tap_file_info {
    tap_file_kind kind;
    tap_file_id id;
    uint64_t size;
} tap_file_info;

tap_file_info tap_describe_file(const char *path);

static inline bool tap_file_exists(const char *path) {
    return tap_describe_file(path).kind != TAP_FILE_MISSING;
}

static inline bool tap_is_folder(const char *path) {
    return tap_describe_file(path).kind == TAP_FILE_FOLDER;
}

// The absolute path with no links in it. Returns false if there is no such file.
bool tap_real_path(const char *path, char real[TAP_MAX_PATH]);
// The absolute path with its links kept. NULL if memory runs out.
char *tap_absolute_path(tap_arena *arena, const char *path);

// Gives each name in a folder to `visit`, in no order, until that fails.
typedef tap_status tap_name_visitor(void *user, const char *name);
TAP_MUST_USE tap_status tap_visit_folder(const char *folder, tap_name_visitor *visit, void *user);

// Gives the paths of the entries whose names match a shell pattern. Names that differ only in a
// number come in the order of that number.
TAP_MUST_USE tap_status tap_list_folder(const char *folder, const char *pattern, tap_arena *arena,
                                        const char ***paths, size_t *count);

#endif
