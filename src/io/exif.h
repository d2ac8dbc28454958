// How a camera was held, which viewers allow for and stb does not.

#ifndef TAP_IO_EXIF_H
#define TAP_IO_EXIF_H

#include "os/mapping.h"

// What turns the stored pixels upright: the transposition comes first.
typedef struct tap_orientation {
    bool transposes;
    bool reverses_rows;
    bool reverses_columns;
} tap_orientation;

// Of a JPEG or PNG file. A tag that is missing or damaged asks for nothing, as in viewers.
tap_orientation tap_read_orientation(tap_bytes file);

#endif
