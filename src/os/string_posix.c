#include "os/string.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

char *tap_vformat(const char *format, va_list arguments) {
    char *text = NULL;
    return vasprintf(&text, format, arguments) < 0 ? NULL : text;
}

bool tap_equal_ignoring_case(const char *a, const char *b) {
    return strcasecmp(a, b) == 0;
}

bool tap_matches_pattern(const char *pattern, const char *text) {
    return fnmatch(pattern, text, 0) == 0;
}

char *tap_take_token(char **rest, const char *separators) {
    return strsep(rest, separators);
}

bool tap_contains_bytes(const void *bytes, size_t size, const void *part, size_t part_size) {
    return memmem(bytes, size, part, part_size);
}
