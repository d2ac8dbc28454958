// The tensors of one run, in the order produced, as whoever produced them stored them.

#ifndef TAP_SESSION_TRACE_H
#define TAP_SESSION_TRACE_H

#include "base/map.h"
#include "os/spill.h"
#include "tensor/tensor.h"

typedef struct tap_record {
    const char *name;
    bool is_helper;
    tap_tensor tensor;
    tap_layer layer;
    size_t index;             // in its trace
    struct tap_record *again; // the next of this name, as in a Loop's body
} tap_record;

// Starts zeroed. Beyond its first megabyte, its tensors lie in a temporary file.
typedef struct tap_trace {
    tap_arena arena;
    tap_record **records;
    size_t count;
    tap_map by_name;
    bool stays_in_memory; // whatever its size
    tap_spill *spill;
    const tap_record *taken; // last
} tap_trace;

// Both replace the strings and lists that these point to by copies in the arena.
TAP_MUST_USE tap_status tap_keep_layer(tap_arena *arena, tap_layer *layer);
TAP_MUST_USE tap_status tap_keep_info(tap_arena *arena, tap_session_info *info);

// Copies the event, but for the sources that its layer lists, which must outlive the trace.
TAP_MUST_USE tap_status tap_trace_add(tap_trace *trace, const tap_event *event);
// Adds the outputs of a session's last run, under the names that its model gives them.
TAP_MUST_USE tap_status tap_trace_add_outputs(tap_trace *trace, const tap_model *model,
                                              const tap_session *session);
// Leaves the trace empty.
void tap_trace_release(tap_trace *trace);

// The first record of a name, or NULL.
const tap_record *tap_trace_find(const tap_trace *trace, const char *name);
// Gives the records of a name in turn, and then NULL, until the trace is rewound.
const tap_record *tap_trace_take(tap_trace *trace, const char *name);
void tap_trace_rewind(tap_trace *trace);
// Gives back the memory that reading a record from the file has taken; it stays readable. Taking a
// record does this for the one taken before.
void tap_record_page_out(const tap_record *record);

// The numbers that the producer went on with, as a plain tensor. That is not always how IEEE reads
// them: HTP uses the top exponent of FP16 for ordinary numbers.
TAP_MUST_USE tap_status tap_record_values(const tap_record *record, tap_arena *arena,
                                          tap_tensor *values);

#endif
