// Hands ops to the library exactly as they are given. Lowerings use expr.h instead.

#ifndef TAP_BACKENDS_QNN_BUILDER_EMIT_H
#define TAP_BACKENDS_QNN_BUILDER_EMIT_H

#include "backends/qnn/builder/builder.h"

// Asks whether the library takes the op, and adds nothing to the graph.
TAP_MUST_USE tap_status tap_qnn_validate(tap_qnn_builder *builder, const tap_qnn_op *op);
// Validates the op, and only then adds it: unvalidated ones can crash or compute nonsense.
TAP_MUST_USE tap_status tap_qnn_emit(tap_qnn_builder *builder, const tap_qnn_op *op);

// Makes a constant from data that is already as QNN holds it. `scales` may be NULL.
TAP_MUST_USE tap_status tap_qnn_static(tap_qnn_builder *builder, const char *role,
                                       const tap_tensor *held, const tap_qnn_scales *scales,
                                       tap_value **value);
// The same for real values, which it first puts in `storage`.
TAP_MUST_USE tap_status tap_qnn_static_in(tap_qnn_builder *b, const char *role,
                                          const tap_tensor *real_values, tap_storage storage,
                                          tap_value **value);

#endif
