// How far a run's outputs are from the right ones.

#ifndef TAP_DEBUG_REPLAY_SCORE_H
#define TAP_DEBUG_REPLAY_SCORE_H

#include "debug/replay/replayer.h"

// Where `actual` holds the indices that `chooser` chose among `scores`, and one of them only just
// lost, puts the winner from `expected` in its place. `margin` is over the largest score's
// magnitude. All three are plain, and the result is a copy in `arena`.
TAP_MUST_USE tap_status tap_excuse_ties(const tap_node *chooser, const tap_tensor *scores,
                                        const tap_tensor *expected, double margin, tap_arena *arena,
                                        tap_tensor *actual);

// Sets `error` to the worst output's error by parts. An integer, a shape, a NaN or an infinity that
// differs makes that infinite, unless it is a near tie within `bound`.
// `each` has room for one comparison for each output, or is NULL. Outputs that `actual` lacks pass.
TAP_MUST_USE tap_status tap_score_outputs(const tap_graph_index *graph_index,
                                          const tap_trace *actual,
                                          const tap_expected_outputs *right, double bound,
                                          tap_comparison *each, double *error);
// The same over each output's largest magnitude, as `tensortap test` measures it.
TAP_MUST_USE tap_status tap_score_as_test(const tap_graph_index *graph_index,
                                          const tap_trace *actual,
                                          const tap_expected_outputs *right, double bound,
                                          double *error);

#endif
