// Which axes of a model's inputs and outputs follow which bucketed dimension.

#ifndef TAP_SESSION_BUCKETS_BUCKETING_H
#define TAP_SESSION_BUCKETS_BUCKETING_H

#include "session/model.h"

// A size for each bucketed dimension.
typedef struct tap_bucket_sizes {
    int64_t of[TAP_MAX_BUCKETS];
} tap_bucket_sizes;

// Checks the options' buckets and pads against the names that the model declares.
TAP_MUST_USE tap_status tap_read_bucketing(const tap_model *model, const tap_options *options,
                                           tap_arena *arena, tap_bucketing *bucketing);

// Enters an input's sizes, which start as -1. Refuses one that differs from an earlier input's.
TAP_MUST_USE tap_status tap_note_sizes(const tap_bucketing *bucketing, size_t input,
                                       const char *name, const tap_shape *shape,
                                       tap_bucket_sizes *sizes);
// The buckets that hold these sizes. Refuses one past its largest.
TAP_MUST_USE tap_status tap_choose_buckets(const tap_bucketing *bucketing,
                                           const tap_bucket_sizes *sizes, tap_bucket_sizes *chosen);
// A port's shape, with these sizes along its bucketed axes.
tap_shape tap_shape_with_sizes(const tap_padded_port *port, const tap_shape *shape,
                               const tap_bucket_sizes *sizes);
// Copies a tensor into `arena`, with each bucketed axis cut or padded to these sizes.
TAP_MUST_USE tap_status tap_fit_to_sizes(const tap_padded_port *port, const tap_tensor *tensor,
                                         const tap_bucket_sizes *sizes, tap_arena *arena,
                                         tap_tensor *fitted);

static inline tap_bucket_sizes tap_unknown_sizes(void) {
    return (tap_bucket_sizes){{-1, -1, -1, -1, -1, -1, -1, -1}};
}

#endif
