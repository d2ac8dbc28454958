// What the dump writer needs of an output folder, beyond tools.h.

#ifndef TAP_IO_FOLDER_H
#define TAP_IO_FOLDER_H

#include "base/status.h"
#include "tensortap/tools.h"

// A tensor's name as part of a file name: at most 100 letters, digits and underscores.
tap_text tap_file_stem(const char *name);

// Deletes the folder's committed files whose names match a shell pattern.
TAP_MUST_USE tap_status tap_folder_remove(tap_folder *folder, const char *pattern);

#endif
