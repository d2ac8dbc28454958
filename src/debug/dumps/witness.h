// A dump in the place of a target: each of its executions gives the outcome of one run with taps.

#ifndef TAP_DEBUG_DUMPS_WITNESS_H
#define TAP_DEBUG_DUMPS_WITNESS_H

#include "debug/lab.h"
#include "io/dump_folder.h"

// Starts zeroed, and must be closed even after a failure.
typedef struct tap_witness {
    tap_arena arena;
    tap_dump_folder dump;
    bool holds_inputs;
    bool has_native_files;
    int threads;
    tap_map nodes;      // the model's, by name
    tap_oracle *oracle; // opened when first needed
} tap_witness;

// What there is to say of one execution. Each is NULL or lives in the outcome.
typedef struct tap_testimony {
    const char *account;        // how surely its tensors were recognised
    const char *doubt;          // why it cannot be trusted
    const char *missing_output; // one that the host computed from the tensors that there are
} tap_testimony;

// Refuses a dump that says it is of another model.
TAP_MUST_USE tap_status tap_witness_open(const tap_model *model, const char *path,
                                         tap_witness *witness);
void tap_witness_close(tap_witness *witness);

// The execution that ran a sample, or NULL.
const tap_execution *tap_witness_find(const tap_witness *witness, size_t sample);
// The sample must have an execution. Release the outcome even after a failure.
TAP_MUST_USE tap_status tap_witness_recall(tap_witness *witness, const tap_lab *lab, size_t sample,
                                           tap_outcome *outcome, tap_testimony *testimony);

#endif
