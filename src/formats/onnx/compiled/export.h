// Writes a compiled file: the user's model, with EPContext nodes in place of what was built.

#ifndef TAP_FORMATS_ONNX_COMPILED_EXPORT_H
#define TAP_FORMATS_ONNX_COMPILED_EXPORT_H

#include "formats/onnx/model.h"

// One of the user's tensors that does not come from the node that the model has for it. It equals
// `original`, clamped if there are bounds, or else `constant`.
typedef struct tap_alias {
    const char *name;
    const char *original;
    const tap_tensor *low;
    const tap_tensor *high;
    const tap_tensor *constant;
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
