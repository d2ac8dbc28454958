// Writing HTML to a stream, whose errors the caller checks once at the end.

#ifndef TAP_DEBUG_REPORT_HTML_H
#define TAP_DEBUG_REPORT_HTML_H

#include <stdio.h>

#include "base/status.h"

// Writes any bytes as text, fit for an element or a quoted attribute. Every string that is not our
// own must pass through here. Accepts NULL.
void tap_html_text(FILE *out, const char *text);
// Writes the text inside an element that has no attributes.
void tap_html_element(FILE *out, const char *tag, const char *text);

// An error to two digits; a dash if it is unknown.
tap_text tap_error_text(double error);

#endif
