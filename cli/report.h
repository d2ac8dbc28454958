// What `debug` and `compare` do with their report.

#ifndef TAP_CLI_REPORT_H
#define TAP_CLI_REPORT_H

#include "cli.h"

// The debugger's flags but for --float-model, with progress on standard error.
tap_debug_options debug_settings(const arguments *given);

// Refuses an -o at which the report would replace an input. Call it before the work.
tap_status check_report_folder(const arguments *given);

// Saves the report if there is an -o or something to act on, prints it, and sets the exit status.
tap_status present_report(const arguments *given, const tap_report *report, exit_status *result);

#endif
