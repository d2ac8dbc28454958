// The kinds of machine that a worker can run on, and where their workers are.

#ifndef TAP_REMOTE_PLATFORM_H
#define TAP_REMOTE_PLATFORM_H

#include "base/arena.h"

// As a device reports it.
typedef struct tap_platform {
    char system[16]; // "android", "linux" with glibc, "musl" for any other Linux, or another's own
                     // name
    char processor[16]; // as `uname -m` gives it
    char soc[32];       // may be empty
} tap_platform;

// Sets `program` to this machine's worker, or to NULL if the debugger is to do without. `chosen` is
// as in tap_debug_options.
TAP_MUST_USE tap_status tap_find_worker(const char *chosen, tap_arena *arena, const char **program);
// The same for a device. A failure says how to get one.
TAP_MUST_USE tap_status tap_find_device_worker(const tap_platform *platform, bool needs_npu,
                                               tap_arena *arena, const char **program);

#endif
