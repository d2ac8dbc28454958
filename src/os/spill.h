// Copies of data that a temporary file backs, so that the system can take their memory
// back.

#ifndef TAP_OS_SPILL_H
#define TAP_OS_SPILL_H

#include "base/status.h"

typedef struct tap_spill tap_spill;

TAP_MUST_USE tap_status tap_spill_create(tap_spill **spill);
// Accepts NULL.
void tap_spill_free(tap_spill *spill);
// The copy is aligned for tensor data and lives as long as the spill. It takes no memory until it
// is read, and tap_release_pages may be used on it.
TAP_MUST_USE tap_status tap_spill_copy(tap_spill *spill, const void *bytes, size_t size,
                                       void **copy);

#endif
