// Aligned memory that grows to the largest size asked of it. A zeroed tap_buffer is empty.

#ifndef TAP_BASE_BUFFER_H
#define TAP_BASE_BUFFER_H

#include "base/status.h"
#include "os/memory.h"

typedef struct tap_buffer {
    void *data;
    size_t capacity;
    const tap_allocator *allocator; // or NULL; set it only while there is no data
} tap_buffer;

// Makes room for `bytes`, keeping the first `kept` of those there. On success data is not NULL.
TAP_MUST_USE tap_status tap_buffer_reserve(tap_buffer *buffer, size_t bytes, size_t kept);
bool tap_buffer_holds(const tap_buffer *buffer, const void *address);
void tap_buffer_release(tap_buffer *buffer);

#endif
