// The backend's executable: the graph that was built for a partition, or one for each of its
// EPContext nodes.

#ifndef TAP_BACKENDS_QNN_RUNTIME_SEQUENCE_H
#define TAP_BACKENDS_QNN_RUNTIME_SEQUENCE_H

#include "backends/qnn/runtime/executable.h"

typedef struct tap_qnn_sequence {
    tap_executable base;
    tap_qnn_executable *graphs;
    size_t count;
    // These are set only when building ahead.
    const char *name;
    tap_graph *unbuilt; // the partition before building rewrote it
} tap_qnn_sequence;

#endif
