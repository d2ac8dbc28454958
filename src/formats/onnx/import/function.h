// The functions that a model defines for its own nodes to call.

#ifndef TAP_FORMATS_ONNX_IMPORT_FUNCTION_H
#define TAP_FORMATS_ONNX_IMPORT_FUNCTION_H

#include "formats/onnx/import/proto.h"

typedef struct tap_function {
    tap_bytes message; // the FunctionProto
    const char *name;
    const char *domain;
    const char *overload;
    int64_t opset; // of ONNX's own domain
    const char **inputs;
    const char **outputs;
    size_t input_count;
    size_t output_count;
    struct tap_function *namesake; // the next one of this name
    bool is_surveyed;
    bool is_being_inlined;
} tap_function;

typedef struct tap_functions {
    tap_map by_name;
} tap_functions;

// Reads those of a ModelProto. One that names no opset has the model's.
TAP_MUST_USE tap_status tap_read_functions(tap_arena *arena, tap_bytes model, int64_t opset,
                                           tap_functions *functions);
// The function that a node calls, or NULL. An op of the same name and domain comes first.
tap_function *tap_find_function(const tap_functions *functions, const tap_node_proto *node);
// Enters the values that a function's attributes have unless the caller gives others.
TAP_MUST_USE tap_status tap_add_default_arguments(tap_arena *arena, const tap_function *function,
                                                  tap_arguments *arguments);

#endif
