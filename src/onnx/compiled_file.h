// Writes a compiled file: the user's model, with EPContext nodes in place of what was built.

#ifndef TAP_ONNX_COMPILED_FILE_H
#define TAP_ONNX_COMPILED_FILE_H

#include "onnx/model.h"

// One of the user's tensors that has no producer of its own, since it always equals another.
typedef struct tap_alias {
    const char *name;
    const char *original;
} tap_alias;

typedef struct tap_aliases {
    tap_alias *at;
    size_t count;
} tap_aliases;

// `aliases` has an entry for each shape. The file appears whole or not at all.
TAP_MUST_USE tap_status tap_write_compiled(const tap_onnx_model *source,
                                           const tap_compiled *compiled, const tap_aliases *aliases,
                                           const char *path);

#endif
