// What shape rules demand of their inputs. Each failure names the tensor. An input that is left out
// passes, except in tap_require_rank.

#ifndef TAP_OPS_CHECKS_H
#define TAP_OPS_CHECKS_H

#include "ops/op.h"

// The type: that of input `like`, any float, any integer, int8 or uint8, uint8.
TAP_MUST_USE tap_status tap_require_same_type(const tap_node *node, size_t input, size_t like);
TAP_MUST_USE tap_status tap_require_floats(const tap_node *node, size_t input);
TAP_MUST_USE tap_status tap_require_whole(const tap_node *node, size_t input);
TAP_MUST_USE tap_status tap_require_byte_codes(const tap_node *node, size_t input);
TAP_MUST_USE tap_status tap_require_uint8(const tap_node *node, size_t input);

// The shape: this many elements, a rank in this range, exactly this, or one that broadcasts to
// this.
TAP_MUST_USE tap_status tap_require_count(const tap_node *node, size_t input, size_t count);
TAP_MUST_USE tap_status tap_require_rank(const tap_node *node, size_t input, int least, int most);
TAP_MUST_USE tap_status tap_require_dims(const tap_node *node, size_t input, tap_shape shape);
TAP_MUST_USE tap_status tap_require_broadcast(const tap_node *node, size_t input,
                                              const tap_shape *shape);

// Refuses a value, read from an input, that is not from 0 to `limit - 1`.
TAP_MUST_USE tap_status tap_require_below(const tap_node *node, size_t input, int64_t value,
                                          int64_t limit);

#endif
