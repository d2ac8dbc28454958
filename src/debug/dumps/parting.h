// Where two dumps of the same inputs part.

#ifndef TAP_DEBUG_DUMPS_PARTING_H
#define TAP_DEBUG_DUMPS_PARTING_H

#include "debug/survey.h"

// Gathered a sample at a time. Starts zeroed.
typedef struct tap_parting {
    tap_arena arena;
    tap_map differing; // the names of the tensors that differ by more than rounding
    size_t compared;
    bool differs_at_all;
    double distance; // between the outputs, in the sample where that is largest
    double bound;
    // These are of that sample. `tensor` is the first that differs by more than rounding, or NULL.
    const char *tensor;
    size_t sample;
    double difference;
    double own[2];
    size_t wrong;         // the dump that is further from its replay there
    bool is_faulty_there; // otherwise the difference has only built up
} tap_parting;

// Refuses dumps that hold different inputs.
TAP_MUST_USE tap_status tap_parting_add(tap_parting *parting, const tap_lab *const labs[2],
                                        tap_survey *const surveys[2]);

#endif
