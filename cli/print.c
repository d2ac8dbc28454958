#include "print.h"

#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "os/clock.h"
#include "os/string.h"

enum { WIDEST_COLUMN = 64 };

// Those from 0x80 to 0x9F act on some terminals, whether in UTF-8 or as a byte outside it.
static void blank_control_codes(unsigned char *c) {
    for (int awaited = 0; *c; c++) {
        if (awaited && (*c & 0xC0) == 0x80) {
            awaited--;
            continue;
        }
        if (c[0] == 0xC2 && c[1] >= 0x80 && c[1] < 0xA0) {
            c[0] = c[1] = '?';
        } else if ((*c < ' ' && *c != '\n') || (*c >= 0x7F && *c < 0xA0)) {
            *c = '?';
        }
        awaited = *c >= 0xF0 ? 3 : *c >= 0xE0 ? 2 : *c >= 0xC2;
    }
}

void say(FILE *stream, const char *format, ...) {
    va_list list;
    va_start(list, format);
    char *text = tap_vformat(format, list);
    va_end(list);
    if (!text) {
        return;
    }
    blank_control_codes((unsigned char *)text);
    fputs(text, stream);
    free(text);
}

void say_inline(FILE *stream, const char *text, int width) {
    for (const char *line = text; *line;) {
        const int length = (int)strcspn(line, "\n");
        say(stream, "%.*s%s", length, line, line[length] ? "?" : "");
        line += length + (line[length] != 0);
    }
    const int length = (int)strlen(text);
    fprintf(stream, "%*s", length < width ? width - length : 0, "");
}

int widen(int width, const char *text) {
    const int length = (int)tap_min_size(strlen(text), WIDEST_COLUMN);
    return length > width ? length : width;
}

tap_text target_text(const tap_session_info *info) {
    tap_text text;
    if (info->soc) {
        snprintf(text.chars, sizeof text, "%s (%s, %s)", info->backend, info->soc,
                 tap_dtype_name(info->precision));
    } else {
        snprintf(text.chars, sizeof text, "%s (%s, %d thread%s, %s%s%s)", info->backend, info->isa,
                 info->threads, info->threads == 1 ? "" : "s", tap_dtype_name(info->precision),
                 info->weights ? ", weights in " : "",
                 info->weights ? tap_dtype_name(info->weights) : "");
    }
    return text;
}

void print_transfer(void *user, const char *name, size_t sent, size_t size) {
    enum { MEGABYTE = 1 << 20 };
    static double last;
    (void)user;
    if (size < MEGABYTE || (sent && tap_now() - last < 1)) {
        return;
    }
    last = tap_now();
    say(stderr, "tensortap: sending %s: %.0f of %.0f MB\n", name, (double)sent / MEGABYTE,
        (double)size / MEGABYTE);
}

json_t *json_text(const char *text) {
    json_t *string = json_string(text);
    char *copy = string ? NULL : tap_format("%s", text);
    if (copy) {
        // It is not UTF-8, which JSON must be.
        for (char *c = copy; *c; c++) {
            *c = (char)((unsigned char)*c < 0x80 ? *c : '?');
        }
        string = json_string(copy);
        free(copy);
    }
    return string;
}

json_t *json_measure(double value) {
    return isfinite(value) ? json_real(value) : json_null();
}

json_t *json_shape(const tap_shape *shape) {
    if (shape->rank < 0) {
        return json_null();
    }
    json_t *dims = json_array();
    for (int axis = 0; axis < shape->rank; axis++) {
        json_array_append_new(dims, json_integer(shape->dims[axis]));
    }
    return dims;
}

tap_status format_json(json_t *document, char **text) {
    *text = json_dumps(document, JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(9));
    json_decref(document);
    TAP_CHECK_ALLOC(*text);
    return NULL;
}

tap_status write_json_line(FILE *stream, json_t *document) {
    const int result = json_dumpf(document, stream, JSON_ENSURE_ASCII | JSON_REAL_PRECISION(9));
    json_decref(document);
    TAP_CHECK_ALLOC(result == 0);
    return NULL;
}

tap_status print_json(json_t *document) {
    char *text = NULL;
    TAP_TRY(format_json(document, &text));
    puts(text);
    free(text);
    return NULL;
}

void print_line(void *user, const char *label, const char *text) {
    (void)user;
    printf("%-10s ", label);
    say_inline(stdout, text, 0);
    putchar('\n');
}

void print_steps(void *user, const char *text) {
    static double next;
    (void)user;
    if (tap_now() >= next) {
        next = tap_now() + 1;
        say(stderr, "tensortap: %s\n", text);
    }
}
