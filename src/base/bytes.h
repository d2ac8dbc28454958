// A borrowed range of bytes.

#ifndef TAP_BASE_BYTES_H
#define TAP_BASE_BYTES_H

#include <stddef.h>
#include <stdint.h>

typedef struct tap_bytes {
    const uint8_t *data;
    size_t size;
} tap_bytes;

#endif
