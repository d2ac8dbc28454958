// stb inflates a PNG's data for as long as there is any, whatever size the picture declares.

#ifndef TAP_IO_PNG_H
#define TAP_IO_PNG_H

#include "base/mapping.h"

// Refuses a PNG that inflates to more than its pixels could take. Any other file passes.
TAP_MUST_USE tap_status tap_check_png(tap_bytes file, uint64_t width, uint64_t height);

#endif
