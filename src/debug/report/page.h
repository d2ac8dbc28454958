// A report as one HTML file that needs nothing else.

#ifndef TAP_DEBUG_REPORT_PAGE_H
#define TAP_DEBUG_REPORT_PAGE_H

#include "tensortap/tools.h"

// The caller frees `text`.
TAP_MUST_USE tap_status tap_report_page(const tap_report *report, char **text);

#endif
