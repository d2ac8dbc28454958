#include "base/buffer.h"

#include <string.h>

#include "base/arena.h"
#include "base/numbers.h"

tap_status tap_buffer_reserve(tap_buffer *buffer, size_t bytes, size_t kept) {
    if (buffer->data && bytes <= buffer->capacity) {
        return NULL;
    }
    // Growing by half at least keeps the cost linear for a tensor that grows on every run.
    const size_t wanted = tap_max_size(bytes, buffer->capacity + buffer->capacity / 2 + 1);
    const size_t capacity = tap_round_up(wanted, TAP_DATA_ALIGNMENT);
    void *data = capacity >= bytes ? tap_allocate_from(buffer->allocator, capacity) : NULL;
    if (!data) {
        return tap_fail(TAP_OUT_OF_MEMORY, "out of memory for %zu bytes of tensors", bytes);
    }
    if (kept && buffer->data) {
        memcpy(data, buffer->data, kept);
    }
    tap_free_to(buffer->allocator, buffer->data);
    *buffer = (tap_buffer){data, capacity, buffer->allocator};
    return NULL;
}

bool tap_buffer_holds(const tap_buffer *buffer, const void *address) {
    return (uintptr_t)address - (uintptr_t)buffer->data < buffer->capacity;
}

void tap_buffer_release(tap_buffer *buffer) {
    tap_free_to(buffer->allocator, buffer->data);
    *buffer = (tap_buffer){0};
}
