// Gives every value of a graph and its bodies a name that ONNX accepts: one that no other value in
// scope has. A value keeps its own name unless that is taken.

#ifndef TAP_FORMATS_ONNX_EXPORT_NAMES_H
#define TAP_FORMATS_ONNX_EXPORT_NAMES_H

#include "base/map.h"
#include "graph/graph.h"

// Start with only `arena` set.
typedef struct tap_names {
    tap_arena *arena;
    tap_map by_value;
    tap_map scopes;    // by name: the graph that has taken it
    tap_map constants; // by name, those of bodies included
    size_t suffix;
    bool has_other_floats; // than float32, as far as the graph declares
} tap_names;

TAP_MUST_USE tap_status tap_assign_names(tap_names *names, const tap_graph *graph);
// "" for NULL, and for an optional output that was left out.
const char *tap_name_of(const tap_names *names, const tap_value *value);
// `wanted`, with a suffix if a value or `used` has it, which then has the result. NULL if memory
// runs out.
const char *tap_unused_name(tap_names *names, tap_map *used, const char *wanted);
// The same for a node's name, which a value may share.
const char *tap_unused_node_name(tap_names *names, tap_map *used, const char *wanted);

#endif
