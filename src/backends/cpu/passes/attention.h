#ifndef TAP_BACKENDS_CPU_PASSES_ATTENTION_H
#define TAP_BACKENDS_CPU_PASSES_ATTENTION_H

#include "graph/graph.h"

TAP_MUST_USE tap_status tap_fuse_attention(tap_graph *graph);

#endif
