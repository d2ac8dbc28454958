// Pads a session's calls up to their buckets, and cuts their outputs back.

#ifndef TAP_SESSION_BUCKETS_PADDER_H
#define TAP_SESSION_BUCKETS_PADDER_H

#include "graph/graph.h"

typedef struct tap_padder tap_padder;

// Leaves `padder` NULL if neither the options nor a compiled model has buckets. Close it even after
// a failure.
TAP_MUST_USE tap_status tap_padder_open(const tap_model *model, const tap_options *options,
                                        tap_padder **padder);
// Accepts NULL.
void tap_padder_close(tap_padder *padder);

// What these two give is valid until the second call from now, so an output may be fed back.

// Replaces `*feeds` if they need padding.
TAP_MUST_USE tap_status tap_padder_pad(tap_padder *padder, const tap_feed **feeds, size_t count,
                                       bool *is_padded);
TAP_MUST_USE tap_status tap_padder_cut(tap_padder *padder, size_t output, tap_value *value);

#endif
