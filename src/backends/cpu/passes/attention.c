#include "backends/cpu/passes/attention.h"

tap_status tap_fuse_attention(tap_graph *graph) {
    (void)graph;
    return NULL;
}
