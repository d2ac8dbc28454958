// How many threads are worth running. tensortap.h declares tap_core_count.

#ifndef TAP_OS_CORES_H
#define TAP_OS_CORES_H

#include "base/status.h"

// Leaves out the little cores of a processor that has big ones too: a loop waits for its slowest
// part.
int tap_big_core_count(void);

// The rest is for Linux and Android. These two read /proc and /sys under `root`, which is "" except
// in tests.

// The cores' worth of time that this process's cgroups allow, rounded up; INT_MAX with no limit.
int tap_cgroup_cores(const char *root);
bool tap_is_little_core(const char *root, int core);

// The first line of a small file whose path is formatted, in `text`; "" if there is none.
TAP_PRINTF(2) const char *tap_read_system_fact(tap_text *text, const char *format, ...);

#endif
