// Memory that is taken from the system and given back in whole pages.

#ifndef TAP_OS_MEMORY_H
#define TAP_OS_MEMORY_H

#include <stdbool.h>
#include <stddef.h>

// Memory for tensors, or NULL. `bytes` is a multiple of TAP_DATA_ALIGNMENT.
void *tap_allocate_data(size_t bytes);
// Accepts NULL.
void tap_free_data(void *data);

// Another source of memory for tensors, whose two calls behave as those above do.
typedef struct tap_allocator {
    void *(*allocate)(size_t bytes);
    void (*free)(void *data);
} tap_allocator;

// In both, a NULL allocator stands for the usual source.
static inline void *tap_allocate_from(const tap_allocator *allocator, size_t bytes) {
    return allocator ? allocator->allocate(bytes) : tap_allocate_data(bytes);
}

static inline void tap_free_to(const tap_allocator *allocator, void *data) {
    (allocator ? allocator->free : tap_free_data)(data);
}

// Zeroed pages that take no memory until they are written, or NULL.
void *tap_reserve_pages(size_t size);
void tap_free_pages(void *pages, size_t size);

// Gives back the pages that lie wholly in the range. Those of a mapping or a spill keep their
// contents; any others may become zeros.
void tap_release_pages(const void *data, size_t size);
// The same for memory of unknown origin: does nothing unless it is a read-only view of a file.
void tap_release_file_pages(const void *data, size_t size);

size_t tap_physical_memory_bytes(void);
// The memory that this process has resident: now, or at its peak. 0 if the system does not say.
size_t tap_resident_bytes(bool at_peak);
// Has the peak start again from now, where the system allows it.
void tap_forget_peak(void);

// Returns to the system what the allocator kept of freed memory.
void tap_memory_trim(void);

#endif
