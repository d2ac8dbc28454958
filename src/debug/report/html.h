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

// A label and its text, in a description list.
void tap_html_fact(FILE *out, const char *label, const char *text);

// Leaves a header open, which has the colour of a verdict.
void tap_html_open_page(FILE *out, const char *title, const char *verdict);
void tap_html_close_page(FILE *out);

typedef struct tap_html_column {
    const char *title;
    int percent; // of the table's width
    bool is_numeric;
} tap_html_column;

// The page's script lets the reader sort it.
void tap_html_open_table(FILE *out, const char *id, const tap_html_column *columns, size_t count);
void tap_html_close_table(FILE *out);

// An error to two digits; a dash if it is unknown.
tap_text tap_error_text(double error);

#endif
