// The CPU's side of the self-check: the right answers for one input, and what rounding to FP16 does
// to them.

#ifndef TAP_SESSION_CHECK_BASELINE_H
#define TAP_SESSION_CHECK_BASELINE_H

#include "session/check/request.h"
#include "session/check/subject.h"
#include "session/trace.h"
#include "tensor/interval.h"

// What one run gave. Start it with tap_blank_results.
typedef struct tap_results {
    tap_trace outputs;
    tap_trace followed; // may be empty; see tap_followed
} tap_results;

tap_results tap_blank_results(void);
void tap_results_release(tap_results *results);

// A tensor in the CPU's run.
typedef struct tap_extremes {
    tap_shape shape;
    tap_dtype dtype;
    tap_interval range; // of its finite elements, but for those of a mask
} tap_extremes;

typedef struct tap_baseline tap_baseline;

// All that it is given must outlive it.
TAP_MUST_USE tap_status tap_baseline_open(const tap_check *check, const tap_subject *subject,
                                          tap_baseline **baseline);
// Accepts NULL.
void tap_baseline_close(tap_baseline *baseline);

// These two give an error, by parts, for each of the subject's judged tensors.

TAP_MUST_USE tap_status tap_baseline_compare(tap_baseline *baseline, tap_results *results,
                                             double *errors);
// That of a run which keeps FP16's digits, but not its range.
TAP_MUST_USE tap_status tap_baseline_round(tap_baseline *baseline, bool rounds_weights,
                                           double *errors);

// Fills a map, in `arena`, with the tap_extremes of each tensor by name.
TAP_MUST_USE tap_status tap_baseline_measure_layers(tap_baseline *baseline, tap_arena *arena,
                                                    tap_map *extremes);

#endif
