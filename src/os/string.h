// What the library needs of string.h beyond ISO C.

#ifndef TAP_OS_STRING_H
#define TAP_OS_STRING_H

#include <stdarg.h>

#include "base/status.h"

// These two return a string that the caller frees, or NULL if memory runs out.
TAP_PRINTF(1) char *tap_format(const char *format, ...);
__attribute__((format(printf, 1, 0))) char *tap_vformat(const char *format, va_list arguments);

bool tap_equal_ignoring_case(const char *a, const char *b);
// Whether `text` matches a shell pattern, in which a star matches slashes too.
bool tap_matches_pattern(const char *pattern, const char *text);
// Ends `*rest` at its first separator, returns it, and moves `*rest` past it, or to NULL if there
// was none. Returns NULL if `*rest` is NULL.
char *tap_take_token(char **rest, const char *separators);
bool tap_contains_bytes(const void *bytes, size_t size, const void *part, size_t part_size);

#endif
