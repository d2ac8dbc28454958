// Public structs that start with their own size, so that later versions can add fields.

#ifndef TAP_BASE_SIZED_H
#define TAP_BASE_SIZED_H

#include "base/status.h"

// Copies a caller's struct, which may be NULL or from an older version. What it lacks becomes zero.
#define TAP_READ_SIZED(type, given, copy) tap_read_sized(#type, sizeof(type), given, copy)

TAP_MUST_USE tap_status tap_read_sized(const char *type, size_t size, const void *given,
                                       void *copy);

#endif
