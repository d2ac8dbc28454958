// Sums up the surveys of many samples in bounded memory, and keeps the worst sample's.

#ifndef TAP_DEBUG_LEDGER_H
#define TAP_DEBUG_LEDGER_H

#include "debug/survey.h"

// Starts zeroed.
typedef struct tap_ledger {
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
    tap_survey worst;
} tap_ledger;

// `outputs` are those to be judged: the survey's own, or those of a run without taps. The survey
// is left empty if the ledger keeps it.
TAP_MUST_USE tap_status tap_ledger_add(tap_ledger *ledger, const tap_lab *lab, tap_survey *survey,
                                       const tap_trace *outputs);
// Fills in what a report says of the target, the outputs and the layers, in the lab's arena.
TAP_MUST_USE tap_status tap_ledger_report(const tap_ledger *ledger, const tap_lab *lab,
                                          tap_report *report);
void tap_ledger_release(tap_ledger *ledger);

#endif
