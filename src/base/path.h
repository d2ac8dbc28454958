// The parts of a path.

#ifndef TAP_BASE_PATH_H
#define TAP_BASE_PATH_H

#include "base/arena.h"

// Whether it starts at a root or, on Windows, with a drive.
bool tap_is_absolute(const char *path);
// What follows the last separator.
const char *tap_file_name(const char *path);
// Of what comes before that, with the separator.
int tap_folder_length(const char *path);
// The path of `name` in the folder that holds `path`. NULL if memory runs out.
char *tap_path_beside(tap_arena *arena, const char *path, const char *name);
// Whether `path` ends with `extension`, in any case.
bool tap_has_extension(const char *path, const char *extension);

#endif
