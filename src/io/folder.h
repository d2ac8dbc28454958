// What the library's own writers need of an output folder, beyond tools.h.

#ifndef TAP_IO_FOLDER_H
#define TAP_IO_FOLDER_H

#include "base/status.h"
#include "tensortap/tools.h"

// A tensor's name as part of a file name: at most 199 letters, digits and underscores.
tap_text tap_file_stem(const char *name);

// Has the commit delete the files whose names match a shell pattern, and any subfolder
// that this empties. They are looked for in `subfolders`, which is a relative path, a pattern with
// a star, or NULL for the folder itself. Patterns apply in the order given.
TAP_MUST_USE tap_status tap_folder_supersede(tap_folder *folder, const char *subfolders,
                                             const char *pattern);
// The same for exact names, with one listing of each folder however many there are.
TAP_MUST_USE tap_status tap_folder_supersede_names(tap_folder *folder, const char *subfolders,
                                                   tap_strings names);

#endif
