#include "io/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "os/mapping.h"
#include "os/string.h"

// Editors on Windows put one at the start of UTF-8 text.
static tap_bytes without_byte_order_mark(tap_bytes text) {
    const size_t skipped = text.size >= 3 && memcmp(text.data, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
    return (tap_bytes){text.data + skipped, text.size - skipped};
}

tap_status tap_read_text(const char *path, tap_arena *arena, char **text) {
    tap_bytes file;
    TAP_TRY(tap_map_file(path, &file));
    const tap_bytes content = without_byte_order_mark(file);
    *text = tap_arena_string(arena, (const char *)content.data, content.size);
    tap_unmap_file(&file);
    TAP_CHECK_ALLOC(*text);
    TAP_REQUIRE(strlen(*text) == content.size, "'%s' is not UTF-8 text; save it as that", path);
    return NULL;
}

tap_status tap_read_json(const char *path, json_t **root) {
    tap_bytes file;
    TAP_TRY(tap_map_file(path, &file));
    const tap_bytes text = without_byte_order_mark(file);
    json_error_t error;
    *root = json_loadb((const char *)text.data, text.size, JSON_REJECT_DUPLICATES, &error);
    tap_unmap_file(&file);
    TAP_REQUIRE(*root, "'%s' is not JSON in UTF-8: line %d: %s", path, error.line, error.text);
    return NULL;
}

char *tap_take_line(char **rest) {
    const bool ends_with_pair = strncmp(*rest + strcspn(*rest, "\r\n"), "\r\n", 2) == 0;
    char *line = tap_take_token(rest, "\r\n");
    *rest = ends_with_pair ? *rest + 1 : *rest;
    return line;
}

json_t *tap_json_text(const char *chars) {
    json_t *string = chars ? json_string(chars) : json_null();
    char *ascii = string || !chars ? NULL : tap_format("%s", chars);
    if (ascii) {
        // JSON must be UTF-8, and a model's names need not be.
        for (char *c = ascii; *c; c++) {
            *c = (char)((unsigned char)*c < 0x80 ? *c : '?');
        }
        string = json_string(ascii);
        free(ascii);
    }
    return string;
}

json_t *tap_json_real(double value) {
    return isfinite(value) ? json_real(value) : json_null();
}

tap_status tap_format_json(json_t *document, char **text) {
    *text = json_dumps(document, JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(9));
    json_decref(document);
    TAP_CHECK_ALLOC(*text);
    return NULL;
}
