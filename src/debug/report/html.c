#include "debug/report/html.h"

#include <math.h>
#include <string.h>

#include "io/text.h"

void tap_html_text(FILE *out, const char *text) {
    json_t *valid = tap_json_text(text);
    for (const char *c = json_string_value(valid); c && *c; c++) {
        if (strchr("<>&\"'", *c)) {
            fprintf(out, "&#%d;", *c);
        } else {
            fputc((unsigned char)*c < ' ' ? '?' : *c, out);
        }
    }
    json_decref(valid);
}

void tap_html_element(FILE *out, const char *tag, const char *text) {
    fprintf(out, "<%s>", tag);
    tap_html_text(out, text);
    fprintf(out, "</%s>", tag);
}

tap_text tap_error_text(double error) {
    tap_text text = {"0"};
    if (!isfinite(error)) {
        return isnan(error) ? (tap_text){"–"} : (tap_text){"∞"};
    }
    if (error != 0) {
        snprintf(text.chars, sizeof text.chars, "%.1e", error);
    }
    return text;
}
