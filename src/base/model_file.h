// Finds the model in a case folder.

#ifndef TAP_BASE_MODEL_FILE_H
#define TAP_BASE_MODEL_FILE_H

#include <stdio.h>

#include "base/limits.h"
#include "os/file.h"

// Gives a file's path as it is. A folder stands for its model.onnx or, failing that, its
// model.mnn.
static inline void tap_find_model_file(const char *path, char found[TAP_MAX_PATH]) {
    if (!tap_is_folder(path)) {
        snprintf(found, TAP_MAX_PATH, "%s", path);
        return;
    }
    char other[TAP_MAX_PATH];
    snprintf(found, TAP_MAX_PATH, "%s/model.onnx", path);
    snprintf(other, sizeof other, "%s/model.mnn", path);
    if (!tap_file_exists(found) && tap_file_exists(other)) {
        snprintf(found, TAP_MAX_PATH, "%s", other);
    }
}

#endif
