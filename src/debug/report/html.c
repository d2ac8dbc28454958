#include "debug/report/html.h"

#include <math.h>
#include <string.h>

#include "debug/report/assets.h"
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

void tap_html_fact(FILE *out, const char *label, const char *text) {
    tap_html_element(out, "dt", label);
    tap_html_element(out, "dd", text);
}

void tap_html_open_page(FILE *out, const char *title, const char *verdict) {
    fprintf(out,
            "<!DOCTYPE html>\n<html lang='en'><head><meta charset='utf-8'>"
            "<meta name='viewport' content='width=device-width'>"
            "<meta http-equiv='Content-Security-Policy' content=\"default-src 'none'; "
            "style-src 'unsafe-inline'; script-src 'unsafe-inline'\">"
            "<title>tensortap: %s</title>\n<style>\n%s</style></head><body><header class='%s'>",
            title, tap_page_style, verdict);
}

void tap_html_close_page(FILE *out) {
    fprintf(out, "<script>\n%s</script></body></html>\n", tap_page_script);
}

void tap_html_open_table(FILE *out, const char *id, const tap_html_column *columns, size_t count) {
    fprintf(out, "<div class='scroll'><table id='%s'><thead><tr>", id);
    for (const tap_html_column *c = columns; c < columns + count; c++) {
        fprintf(out, "<th style='width:%d%%'%s><button>%s</button></th>", c->percent,
                c->is_numeric ? " data-numeric" : "", c->title);
    }
    fputs("</tr></thead><tbody>\n", out);
}

void tap_html_close_table(FILE *out) {
    fputs("</tbody></table></div>\n", out);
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
