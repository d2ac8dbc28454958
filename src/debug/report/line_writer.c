#include "debug/report/line_writer.h"

#include <math.h>
#include <stdarg.h>
#include <stdlib.h>

#include "os/stdio.h"

void tap_tell(tap_line_writer *n, const char *format, ...) {
    n->stream = n->stream ? n->stream : tap_open_text_stream(&n->line, &n->size);
    va_list list;
    va_start(list, format);
    n->has_failed |= !n->stream || vfprintf(n->stream, format, list) < 0;
    va_end(list);
}

void tap_tell_error(tap_line_writer *n, double error) {
    if (isfinite(error)) {
        tap_tell(n, error == 0 ? "%g" : "%.1e", error);
    } else {
        tap_tell(n, "%s", isnan(error) ? "unknown" : "unbounded");
    }
}

void tap_tell_snr(tap_line_writer *n, const char *before, double snr_db) {
    if (isfinite(snr_db)) {
        tap_tell(n, "%s%.1f dB", before, snr_db);
    } else {
        tap_tell(n, "%s%s", before, snr_db > 0 ? "exact" : isnan(snr_db) ? "unknown" : "all noise");
    }
}

void tap_end_line(tap_line_writer *n, const char *label) {
    if (!n->stream) {
        return;
    }
    n->has_failed |= !tap_close_text_stream(n->stream);
    if (!n->has_failed) {
        n->visit(n->user, label, n->line);
    }
    free(n->line);
    n->stream = NULL;
    n->line = NULL;
}
