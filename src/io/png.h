// What stb leaves undone of a PNG's chunks.

#ifndef TAP_IO_PNG_H
#define TAP_IO_PNG_H

#include "os/mapping.h"

// The data of the first chunk of a type. Its size is 0 if there is none, or the file is no PNG.
tap_bytes tap_find_png_chunk(tap_bytes file, const char *type);

// Refuses a PNG that inflates to more than its pixels could take, since stb inflates for as long as
// there is data. Any other file passes.
TAP_MUST_USE tap_status tap_check_png(tap_bytes file, uint64_t width, uint64_t height);

#endif
