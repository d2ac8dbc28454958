// The self-check: compares one run on the NPU with the CPU and, if it is off by more than rounding
// explains, finds the fewest nodes that it can to move. docs/self-check.md describes the method.

#ifndef TAP_SESSION_CHECK_CHECK_H
#define TAP_SESSION_CHECK_CHECK_H

#include "session/check/request.h"

// With `no_fallback` among the options it stops at the first node that it would move.
TAP_MUST_USE tap_status tap_check_run(tap_check *check);

#endif
