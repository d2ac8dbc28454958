// What it takes to recognise the model's tensors in another tool's dump.

#ifndef TAP_DEBUG_DUMPS_FOREIGN_H
#define TAP_DEBUG_DUMPS_FOREIGN_H

#include "debug/replay/replayer.h"

// One execution to be recognised. Start with the members up to `taps` set.
typedef struct tap_recognition {
    const tap_model *model;
    const tap_graph_index *graph_index;
    tap_replayer *replayer;
    const tap_sample *sample;
    tap_arena *arena;    // for what is needed only meanwhile, and for `account`
    tap_trace *taps;     // receives the tensors, under the model's names
    const char *account; // says how sure the match is
    const char *doubt;   // says why it cannot be trusted; or NULL
} tap_recognition;

// Runs a replayer. A bad value from the dump may end the run early, which is no failure. `answers`
// may be NULL.
TAP_MUST_USE tap_status tap_try_on_host(tap_replayer *replayer, const tap_sample *sample,
                                        tap_hook *hook, void *user, tap_expected_outputs *answers);

// The numbers that the NPU went on with, as a plain tensor.
TAP_MUST_USE tap_status tap_foreign_values(const tap_tensor *stored, tap_arena *arena,
                                           tap_tensor *values);
// Stores a float32 tensor as float16 if its values show that it was widened from that.
TAP_MUST_USE tap_status tap_undo_widening(tap_tensor *tensor, tap_arena *arena);
// How far plain `values` are from the host's, over what a sound layer with a result in `storage`
// may be off by. Up to 1, they are the same tensor.
double tap_misfit(const tap_tensor *values, const tap_tensor *host, const tap_storage *storage);

TAP_MUST_USE tap_status tap_add_foreign(tap_trace *taps, const char *name,
                                        const tap_tensor *tensor);
// Says of each record which nodes it stands for, and works out what the target computed in.
TAP_MUST_USE tap_status tap_describe_foreign(const tap_graph_index *graph_index, tap_trace *taps,
                                             tap_session_info *info);

#endif
