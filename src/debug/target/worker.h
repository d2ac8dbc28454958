// The worker's side: runs one build for the debugger that started it.

#ifndef TAP_DEBUG_TARGET_WORKER_H
#define TAP_DEBUG_TARGET_WORKER_H

#include "base/status.h"

// Takes the program's arguments, and returns when the debugger hangs up. The failure of a run goes
// to the debugger, so a failure here means that there is none to talk to.
TAP_MUST_USE tap_status tap_worker_serve(int count, char **words);

#endif
