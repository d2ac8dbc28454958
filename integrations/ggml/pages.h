// Hands memory back to the system.

#ifndef TAP_GGML_PAGES_H
#define TAP_GGML_PAGES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Releases the pages that lie wholly in the range. Unless they are a file's, they become zeros.
void pages_release(const void *data, size_t size);

// The same, but only if they are a read-only view of a file, and so lose nothing.
void pages_release_if_file(const void *data, size_t size);

#endif
