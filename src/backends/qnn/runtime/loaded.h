// Makes EPContext nodes ready to run. The library reads and writes whole tensors whatever size it
// is told, so every port is first checked against the binary's own description.

#ifndef TAP_BACKENDS_QNN_RUNTIME_LOADED_H
#define TAP_BACKENDS_QNN_RUNTIME_LOADED_H

#include "backends/qnn/runtime/binaries.h"

// Gives a node of another producer's file parameters that have all that the binary can add.
TAP_MUST_USE tap_status tap_qnn_complete_foreign(tap_qnn_binaries *binaries, tap_node *node);

// Sets the storage of the node's values, and fills in `made` from `arena`.
TAP_MUST_USE tap_status tap_qnn_load_graph(tap_qnn_binaries *binaries, const tap_node *node,
                                           tap_arena *arena, tap_qnn_graph *made);
// Refuses graphs of one partition that want a tensor in different storages.
TAP_MUST_USE tap_status tap_qnn_check_sequence(const tap_qnn_executable *graphs, size_t count);

#endif
