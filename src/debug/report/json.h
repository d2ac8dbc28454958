// A report as JSON; see tap_report_json.

#ifndef TAP_DEBUG_REPORT_JSON_H
#define TAP_DEBUG_REPORT_JSON_H

#include "tensortap/tools.h"

// Whether there is a fix that JSON can hold. Its names must be exact, so they must be UTF-8.
bool tap_has_fix_file(const tap_report *report);

#endif
