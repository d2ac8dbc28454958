// What a quantisation found, for people and for programs.

#ifndef TAP_QUANTIZER_REPORT_H
#define TAP_QUANTIZER_REPORT_H

#include "quantizer/quantizer.h"

// Fills in the report's tensors from the scheme. All that they point to is in `arena`.
TAP_MUST_USE tap_status tap_list_costs(const tap_scheme *scheme, tap_arena *arena,
                                       tap_quantize_report *report);
// The caller passes `text` to free(), even after a failure.
TAP_MUST_USE tap_status tap_quantize_page(const tap_quantize_report *report, char **text);

#endif
