// The tensor names that one graph can see: its own, and those of the graphs around it.

#ifndef TAP_ONNX_SCOPE_H
#define TAP_ONNX_SCOPE_H

#include "base/map.h"
#include "graph/graph.h"

typedef struct tap_scope {
    struct tap_scope *outer;
    tap_graph *graph;
    const char *path; // put in front of its nodes' names
    size_t depth;
    tap_map values;
    tap_value **captured; // the outer graph's value for each capture of this one
} tap_scope;

// Refuses a name that the graph already has.
TAP_MUST_USE tap_status tap_scope_define(tap_scope *scope, const char *name, tap_value **value);
// A constant of an outer graph becomes a constant of this one; any other outer value, an input.
TAP_MUST_USE tap_status tap_scope_find(tap_scope *scope, const char *name, tap_value **value);

#endif
