#include "backends/cpu/routine.h"

static bool accepts(const tap_node *node) {
    (void)node;
    return false;
}

const tap_routine tap_routine_attention = {.accepts = accepts};
