// A report as one HTML file that needs nothing else.

#ifndef TAP_DEBUG_REPORT_PAGE_H
#define TAP_DEBUG_REPORT_PAGE_H

#include "base/status.h"
#include "tensortap/tools.h"

// As tap_report_html, for a page that is saved in `folder` with the rest of the report.
TAP_MUST_USE tap_status tap_report_page(const tap_report *report, const char *folder, char **text);

#endif
