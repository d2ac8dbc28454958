// Finds what the shapes of later nodes demand of each node. See docs/architecture.md.

#ifndef TAP_PLAN_CONSTRAINTS_H
#define TAP_PLAN_CONSTRAINTS_H

#include "ops/op.h"

// Sets the placement constraint of every node, in bodies too.
TAP_MUST_USE tap_status tap_assign_constraints(tap_graph *graph);

// Whether the value of this input must be known when the node is planned.
bool tap_plans_with_value(const tap_node *node, size_t input);

#endif
