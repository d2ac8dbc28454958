#include "os/string.h"

char *tap_format(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = tap_vformat(format, arguments);
    va_end(arguments);
    return text;
}
