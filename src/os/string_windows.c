#include "os/string.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

char *tap_vformat(const char *format, va_list arguments) {
    va_list measured;
    va_copy(measured, arguments);
    const int length = vsnprintf(NULL, 0, format, measured);
    va_end(measured);
    char *text = length < 0 ? NULL : malloc((size_t)length + 1);
    if (text) {
        vsnprintf(text, (size_t)length + 1, format, arguments);
    }
    return text;
}

bool tap_equal_ignoring_case(const char *a, const char *b) {
    return _stricmp(a, b) == 0;
}

// Returns what follows the pattern's first item, other than a star, if that matches; or NULL.
static const char *match_item(const char *pattern, unsigned char c) {
    const bool is_negated = *pattern == '[' && (pattern[1] == '!' || pattern[1] == '^');
    const char *first = pattern + 1 + is_negated;
    const char *end = *pattern == '[' && *first ? strchr(first + 1, ']') : NULL;
    if (!end) {
        const bool is_escaped = *pattern == '\\' && pattern[1];
        return *pattern == '?' || (unsigned char)pattern[is_escaped] == c ? pattern + 1 + is_escaped
                                                                          : NULL;
    }
    bool is_listed = false;
    for (const char *low = first, *high = NULL; low < end; low = high + 1) {
        high = low[1] == '-' && low + 2 < end ? low + 2 : low;
        is_listed |= c >= (unsigned char)*low && c <= (unsigned char)*high;
    }
    return is_listed != is_negated ? end + 1 : NULL;
}

// Windows' own matching ignores case and has no brackets.
bool tap_matches_pattern(const char *pattern, const char *text) {
    const char *after_star = NULL;
    const char *resumed = NULL;
    while (*text) {
        if (*pattern == '*') {
            after_star = ++pattern;
            resumed = text;
            continue;
        }
        pattern = match_item(pattern, (unsigned char)*text++);
        if (!pattern && !after_star) {
            return false;
        }
        text = pattern ? text : ++resumed;
        pattern = pattern ? pattern : after_star;
    }
    return !pattern[strspn(pattern, "*")];
}

char *tap_take_token(char **rest, const char *separators) {
    char *token = *rest;
    *rest = token ? strpbrk(token, separators) : NULL;
    if (*rest) {
        *(*rest)++ = '\0';
    }
    return token;
}

bool tap_contains_bytes(const void *bytes, size_t size, const void *part, size_t part_size) {
    for (size_t at = 0; at + part_size <= size; at++) {
        if (memcmp((const char *)bytes + at, part, part_size) == 0) {
            return true;
        }
    }
    return false;
}
