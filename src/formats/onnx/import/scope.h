// The tensor names that some nodes can see. A graph sees its own and those of the graphs around
// it. An inlined function adds to its caller's graph, but sees only its own names.

#ifndef TAP_FORMATS_ONNX_IMPORT_SCOPE_H
#define TAP_FORMATS_ONNX_IMPORT_SCOPE_H

#include "formats/onnx/import/proto.h"
#include "formats/onnx/model.h"

typedef struct tap_scope {
    struct tap_scope *outer;
    tap_graph *graph;
    const char *path; // put in front of its nodes' names
    size_t depth;
    int64_t opset;                  // of ONNX's own domain
    const tap_arguments *arguments; // of the innermost function, or NULL
    tap_map values;
    tap_value **captured; // the outer graph's value for each capture of this one
    bool is_function;     // its tensors' names start with the path too
    tap_map results;      // the caller's value for each output of a function
    bool is_main;         // its nodes go into the model's main graph
} tap_scope;

// Refuses a name that the scope already has.
TAP_MUST_USE tap_status tap_scope_define(tap_scope *scope, const char *name, tap_value **value);
// The same for a value that exists, or for NULL: an input that a function's caller left out.
TAP_MUST_USE tap_status tap_scope_bind(tap_scope *scope, const char *name, tap_value *value);
// A constant of an outer graph becomes a constant of this one; any other outer value, an input.
// Gives NULL for a name that is bound to NULL.
TAP_MUST_USE tap_status tap_scope_find(tap_scope *scope, const char *name, tap_value **value);

// Refuses bodies and calls that are nested deeply enough to endanger the stack.
TAP_MUST_USE tap_status tap_check_nesting(size_t depth);
// Adds to a model's count of nodes, and refuses one that is past the limit.
TAP_MUST_USE tap_status tap_count_nodes(size_t added, size_t *count);

#endif
