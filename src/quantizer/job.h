// One call of tap_model_quantize, from the user's model to the file and its report.

#ifndef TAP_QUANTIZER_JOB_H
#define TAP_QUANTIZER_JOB_H

#include "quantizer/search.h"

typedef struct tap_quantize_job {
    tap_quantizer q;
    tap_options options;
    tap_samples *samples;
    tap_solution solution;
    tap_bytes file;
    tap_quantize_report *report;
    tap_arena *arena; // the report's
} tap_quantize_job;

// Runs the file on the samples held out, on the CPU and on the emulator, and fills in the report's
// figures, notes and shortfall.
TAP_MUST_USE tap_status tap_assess_file(tap_quantize_job *job);

#endif
