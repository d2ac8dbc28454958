#include "base/path.h"

#include <string.h>

#include "os/file.h"
#include "os/string.h"

const char *tap_file_name(const char *path) {
    for (const char *separator; (separator = strpbrk(path, TAP_SEPARATORS));) {
        path = separator + 1;
    }
    return path;
}

bool tap_is_absolute(const char *path) {
    const char *separator = strpbrk(path, TAP_SEPARATORS);
    return separator && (separator == path || *separator == ':');
}

int tap_folder_length(const char *path) {
    return (int)(tap_file_name(path) - path);
}

char *tap_path_beside(tap_arena *arena, const char *path, const char *name) {
    return tap_arena_format(arena, "%.*s%s", tap_folder_length(path), path, name);
}

bool tap_has_extension(const char *path, const char *extension) {
    const char *dot = strrchr(path, '.');
    return dot && tap_equal_ignoring_case(dot, extension);
}
