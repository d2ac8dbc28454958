// What a report is about: the model, the inputs, and the command line that gives both.

#ifndef TAP_DEBUG_REPORT_SUBJECT_H
#define TAP_DEBUG_REPORT_SUBJECT_H

#include "debug/context.h"

// `target` is as the user chose it.
TAP_MUST_USE tap_status tap_name_subject(const tap_debug_context *context,
                                         const tap_options *target, tap_report *report);

#endif
