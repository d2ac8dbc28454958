// Finds what the shapes of later nodes demand of each node. See "Stages" in docs/architecture.md.

#ifndef TAP_PLAN_DUTIES_H
#define TAP_PLAN_DUTIES_H

#include "ops/op.h"

// Sets the duty of every node, in bodies too.
TAP_MUST_USE tap_status tap_assign_duties(tap_graph *graph);

// Whether the value of this input must be known when the node is planned.
bool tap_plans_with_value(const tap_node *node, size_t input);

#endif
