// Clocks.

#ifndef TAP_OS_CLOCK_H
#define TAP_OS_CLOCK_H

#include <stdint.h>

// Seconds on a monotonic clock.
double tap_now(void);
// Nanoseconds since 1970.
int64_t tap_wall_nanoseconds(void);

#endif
