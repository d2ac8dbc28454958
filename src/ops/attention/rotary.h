// Rotary position embedding: pairs of a head's elements turn by angles that depend on the token.

#ifndef TAP_OPS_ATTENTION_ROTARY_H
#define TAP_OPS_ATTENTION_ROTARY_H

#include "ops/attention/heads.h"

typedef struct tap_rotation {
    size_t cosines; // the input that holds them, a row for each position; the sines are the next
    int64_t pairs;  // how many turn; the rest of the head stays
    bool is_interleaved;      // a pair is two neighbours, rather than one element from each half
    const int64_t *positions; // [batch, tokens]
} tap_rotation;

// Refuses tables that differ or are too narrow, and more pairs than `heads` has.
TAP_MUST_USE tap_status tap_rotation_check(const tap_node *node, const tap_rotation *rotation,
                                           const tap_heads *heads);
// Sets the `count` positions, and refuses one that the tables lack.
TAP_MUST_USE tap_status tap_rotation_place(const tap_node *node, tap_rotation *rotation,
                                           const int64_t *positions, size_t count);
// Where the angles of a token, counted across the batch, start in each table.
size_t tap_rotation_offset(const tap_node *node, const tap_rotation *rotation, int64_t token);
// Replaces `heads` by a rotated copy.
TAP_MUST_USE tap_status tap_rotate(const tap_node *node, const tap_rotation *rotation,
                                   tap_heads *heads, tap_arena *scratch);

// Reads a node of either RotaryEmbedding: its heads, and all of the rotation but its positions.
TAP_MUST_USE tap_status tap_rotation_describe(const tap_node *node, tap_heads *x,
                                              tap_rotation *rotation);
size_t tap_rotation_positions_input(const tap_node *node);
// Whether that input is the position of the first token alone, as ONNX Runtime's op allows.
bool tap_is_position_offset(const tap_node *node, const tap_tensor *ids);
// As tap_rotation_describe, for a node that is about to run, with the positions.
TAP_MUST_USE tap_status tap_rotation_arrange(const tap_node *node, tap_heads *x,
                                             tap_rotation *rotation, tap_arena *scratch);

#endif
