#include "backends/cpu/passes/moves.h"

tap_status tap_merge_moves(tap_graph *graph, bool fuses) {
    (void)graph;
    (void)fuses;
    return NULL;
}
