// Works out the facts of a static graph.

#ifndef TAP_PLAN_FACTS_FIND_H
#define TAP_PLAN_FACTS_FIND_H

#include "plan/facts/facts.h"

// Gives facts, in `arena`, to the graph's values.
TAP_MUST_USE tap_status tap_find_facts(tap_graph *graph, tap_arena *arena);

#endif
