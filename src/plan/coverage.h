// Watches what crosses to the NPU and back. It stops an input that does not fit, and notices one
// that is unlike those on which the self-check has passed the graph.

#ifndef TAP_PLAN_COVERAGE_H
#define TAP_PLAN_COVERAGE_H

#include "graph/graph.h"
#include "tensor/interval.h"

// Why the last run should not be taken on trust. Later ones weigh more.
typedef enum tap_doubt {
    TAP_NO_DOUBT,
    TAP_DOUBT_UNCHECKED, // a graph met values that no check has covered
    TAP_DOUBT_UNFIT,     // the run failed, since a tensor did not fit the NPU's type
    TAP_DOUBT_NAN,       // likewise, since it held a NaN, which the NPU takes for a number
} tap_doubt;

// What the plans of one session share.
typedef struct tap_watch {
    bool is_checking;      // otherwise there is no coverage
    bool admits_any_value; // otherwise what does not fit is an error
    tap_doubt doubt;       // the caller clears it
    uint64_t epoch;        // raising it forgets all coverage
} tap_watch;

// The values that checks have covered at one input or output of a partition. Starts zeroed.
typedef struct tap_coverage {
    uint64_t epoch; // that of the watch, plus one
    tap_interval range;
    uint64_t peaks; // a bit for each span of largest magnitudes
    unsigned non_finite;
    uint64_t places; // a hash of where an output last held NaN or plus infinity
} tap_coverage;

// Both raise the watch's doubt if need be, and extend the coverage as if the check will pass.

// `input` has the partition's facts, and `given` is what it is about to be made from.
TAP_MUST_USE tap_status tap_watch_input(tap_watch *watch, const tap_value *input,
                                        const tap_tensor *given, tap_coverage *coverage);
void tap_watch_output(tap_watch *watch, const tap_tensor *output, tap_coverage *coverage);

#endif
