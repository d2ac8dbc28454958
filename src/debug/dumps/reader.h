// A dump in the place of a target: each of its executions gives the outcome of one run with taps.

#ifndef TAP_DEBUG_DUMPS_READER_H
#define TAP_DEBUG_DUMPS_READER_H

#include "debug/context.h"
#include "io/dump_folder.h"

// Starts zeroed, and must be closed even after a failure.
typedef struct tap_dump_reader {
    tap_arena arena;
    tap_dump_folder dump;
    bool holds_inputs;
    bool has_native_files;
    int threads;
    tap_map nodes;          // the model's, by name
    tap_replayer *replayer; // opened when first needed
} tap_dump_reader;

// How well one execution was matched with the model. Each member is NULL or lives in the outcome.
typedef struct tap_match_quality {
    const char *account;        // how surely its tensors were recognised
    const char *doubt;          // why it cannot be trusted
    const char *missing_output; // one that the host computed from the tensors that there are
} tap_match_quality;

// Refuses a dump that says it is of another model.
TAP_MUST_USE tap_status tap_dump_reader_open(const tap_model *model, const char *path,
                                             tap_dump_reader *dump_reader);
void tap_dump_reader_close(tap_dump_reader *dump_reader);

// The execution that ran a sample, or NULL.
const tap_execution *tap_dump_reader_find(const tap_dump_reader *dump_reader, size_t sample);
// The sample must have an execution. Release the outcome even after a failure.
TAP_MUST_USE tap_status tap_dump_reader_read(tap_dump_reader *dump_reader,
                                             const tap_debug_context *context, size_t sample,
                                             tap_outcome *outcome,
                                             tap_match_quality *match_quality);

#endif
