// Sums up the analyses of many samples in bounded memory, and keeps the worst sample's.

#ifndef TAP_DEBUG_REPLAY_SUMMARY_H
#define TAP_DEBUG_REPLAY_SUMMARY_H

#include "debug/replay/tokens.h"

// Starts zeroed.
typedef struct tap_summary {
    tap_arena arena;
    tap_map by_name;
    struct tap_tally **tallies;
    size_t tally_count;
    tap_output_error *outputs;
    tap_sample_error *samples;
    size_t sample_count;
    size_t first_bad_sample;
    double error; // of the outputs, in the worst sample
    double rounded_error;
    tap_token_tally tokens;
    tap_sample_analysis worst;
} tap_summary;

// `outputs` are those to be judged: the analysis's own, or those of a run without taps. The
// analysis is left empty if the summary keeps it.
TAP_MUST_USE tap_status tap_summary_add(tap_summary *summary, const tap_debug_context *context,
                                        tap_sample_analysis *analysis, const tap_trace *outputs);
// Fills in what a report says of the target, the outputs and the layers, in the context's arena.
TAP_MUST_USE tap_status tap_summary_report(const tap_summary *summary,
                                           const tap_debug_context *context, tap_report *report);
void tap_summary_release(tap_summary *summary);

#endif
