// A run of QNN ops, each of which reads the result of the one before. The latest is held back until
// it is known to be the last, so that a chain of one op writes the node's output itself.
//
// Chains are for moving elements: they keep a quantised tensor's encoding, and take any type and
// rank. Arithmetic is shorter as terms (term.h), whose results have no encoding.

#ifndef TAP_BACKENDS_QNN_COMPOSE_CHAIN_H
#define TAP_BACKENDS_QNN_COMPOSE_CHAIN_H

#include "backends/qnn/builder.h"

typedef struct tap_chain {
    tap_qnn_builder *builder;
    // How the next op will see the result so far. Set it to reshape; that adds an op only if
    // needed.
    tap_shape shape;
    tap_dtype dtype;

    tap_value *value; // the result so far, unless an op is pending
    tap_qnn_op pending;
    tap_values pending_inputs; // in place of the op's own, if there are any
    tap_shape pending_shape;
    bool pending_moves; // so its result keeps any encoding that its first input has
} tap_chain;

// Starts from a value in its stored shape, of any rank. Few of HTP's ops take bool, so a chain
// carries it as int32.
tap_chain tap_chain_from(tap_qnn_builder *builder, tap_value *value);
// Appends an op that gives `shape`. The result so far becomes the first input that `op` leaves
// NULL.
TAP_MUST_USE tap_status tap_chain_add(tap_chain *chain, const tap_qnn_op *op, tap_shape shape);
// A chain whose first op gives `shape` from these inputs, which must outlive it.
tap_chain tap_chain_join(tap_qnn_builder *builder, const tap_qnn_op *op, tap_values inputs,
                         tap_shape shape);
// Appends an element-wise op. `other` is NULL for a unary one, and else broadcasts to the result.
TAP_MUST_USE tap_status tap_chain_apply(tap_chain *chain, const char *type, tap_value *other);
// The same, with a number as the second operand.
TAP_MUST_USE tap_status tap_chain_apply_number(tap_chain *chain, const char *type, double number);
TAP_MUST_USE tap_status tap_chain_cast(tap_chain *chain, tap_dtype dtype);

// Gives the result so far, in the chain's shape. The chain may go on, and so may copies of it.
TAP_MUST_USE tap_status tap_chain_result(tap_chain *chain, tap_value **result);
// Replaces `*value` with itself as a chain would carry it, in `shape`.
TAP_MUST_USE tap_status tap_chain_operand(tap_qnn_builder *builder, tap_shape shape,
                                          tap_value **value);
// Writes the result's elements, in their order, to `output`.
TAP_MUST_USE tap_status tap_chain_end(tap_chain *chain, tap_value *output);

#endif
