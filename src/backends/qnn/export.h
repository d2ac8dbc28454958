// Building graphs to be saved rather than run.

#ifndef TAP_BACKENDS_QNN_EXPORT_H
#define TAP_BACKENDS_QNN_EXPORT_H

#include "backends/qnn/runtime/sequence.h"
#include "plan/partition.h"

// Readies a partition that is about to be built. `number` makes its name unique in the file.
TAP_MUST_USE tap_status tap_qnn_prepare_export(tap_qnn_sequence *sequence, tap_graph *source,
                                               size_t number);

extern const tap_serializer tap_qnn_serializer;

#endif
