// The sets of shapes that a file with buckets is compiled for.

#ifndef TAP_SESSION_BUCKETS_COMPILED_SETS_H
#define TAP_SESSION_BUCKETS_COMPILED_SETS_H

#include "session/buckets/bucketing.h"

// Checks the padding on the options' samples, or else on a made-up one. Then replaces their sets
// with the samples as padded, and with every combination of the buckets. All is in `arena`.
TAP_MUST_USE tap_status tap_bucket_sets(const tap_model *model, const tap_options *options,
                                        tap_arena *arena, tap_compile_options *how,
                                        tap_bucketing *bucketing);

#endif
