// Finds out on the CPU whether padding leaves a model's results as they are, and which axes of its
// outputs are to be cut back.

#ifndef TAP_SESSION_BUCKETS_PADDING_CHECK_H
#define TAP_SESSION_BUCKETS_PADDING_CHECK_H

#include "session/buckets/bucketing.h"

// One call's inputs, as given and as padded.
typedef struct tap_padded_call {
    const tap_feed *feeds;
    tap_feed *padded;
    size_t count;
    tap_bucket_sizes sizes;
    tap_bucket_sizes chosen;
} tap_padded_call;

// Sets the last three members, with the tensors in `arena`. `padded` stays NULL if the inputs
// already fill their buckets.
TAP_MUST_USE tap_status tap_pad_call(const tap_model *model, const tap_bucketing *bucketing,
                                     tap_arena *arena, tap_padded_call *call);
// Cuts an output of the padded call back, into `arena`.
TAP_MUST_USE tap_status tap_cut_output(const tap_model *model, const tap_bucketing *bucketing,
                                       const tap_padded_call *call, size_t output, tap_arena *arena,
                                       tap_tensor *tensor);

// Marks the outputs' axes that follow a dimension without bearing its name, and then refuses
// padding that changes a result. The call must be padded.
TAP_MUST_USE tap_status tap_check_padding(const tap_model *model, const tap_options *options,
                                          tap_bucketing *bucketing, const tap_padded_call *call);

#endif
