// Building graphs to be saved rather than run.

#ifndef TAP_BACKENDS_QNN_EXPORT_H
#define TAP_BACKENDS_QNN_EXPORT_H

#include "backends/qnn/runtime/sequence.h"
#include "plan/partition.h"

// Readies a partition that is about to be built. `number` makes its name unique in the file.
TAP_MUST_USE tap_status tap_qnn_prepare_export(tap_qnn_sequence *sequence, tap_graph *source,
                                               size_t number);

// Describes a partition in `arena`, with its binary unless that is to be shared.
TAP_MUST_USE tap_status tap_qnn_export_partition(const tap_partition *partition, bool with_binary,
                                                 tap_arena *arena, tap_prebuilt *prebuilt);

// Builds the partitions again, which may have been released, in one binary that stores each weight
// once. They could not be built there at first, since one rejected node would spoil the context.
TAP_MUST_USE tap_status tap_qnn_export_shared(tap_backend *backend,
                                              const tap_partition *const *partitions, size_t count,
                                              tap_arena *arena, tap_bytes *binary);

// Gives a graph the adapters that adapter.h describes, as far as the library can build them.
TAP_MUST_USE tap_status tap_qnn_export_adapters(const tap_backend *backend, tap_arena *arena,
                                                tap_prebuilt *prebuilt);

// The build of the library, in `arena`.
TAP_MUST_USE tap_status tap_qnn_sdk_version(const tap_backend *backend, tap_arena *arena,
                                            const char **version);

#endif
