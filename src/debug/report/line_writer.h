// Builds the lines of a report one at a time, for the terminal and the page.

#ifndef TAP_DEBUG_REPORT_LINE_WRITER_H
#define TAP_DEBUG_REPORT_LINE_WRITER_H

#include <stdio.h>

#include "base/status.h"
#include "tensortap/tools.h"

// Start with the first three members set. Running out of memory is remembered in `has_failed`.
typedef struct tap_line_writer {
    const tap_report *report;
    tap_line_visitor *visit;
    void *user;
    FILE *stream; // of the line under way
    char *line;
    size_t size;
    bool has_failed;
} tap_line_writer;

// These add to the line.
TAP_PRINTF(2) void tap_tell(tap_line_writer *n, const char *format, ...);
void tap_tell_error(tap_line_writer *n, double error);
void tap_tell_snr(tap_line_writer *n, const char *before, double snr_db);

// Does nothing if the line is empty.
void tap_end_line(tap_line_writer *n, const char *label);

static inline const char *tap_plural(size_t count) {
    return count == 1 ? "" : "s";
}

// What the user can do about the findings. `folder` is where the report is saved, or NULL.
void tap_tell_fix(tap_line_writer *n, const tap_fix *fix);
void tap_tell_files(tap_line_writer *n, const char *folder);
void tap_tell_next_step(tap_line_writer *n, const char *folder);
// That step if there is a fix file, which needs a folder.
void tap_tell_use_of_fix(tap_line_writer *n, const char *folder);

#endif
