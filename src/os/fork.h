// Tells a forked child from its parent. A child has copies of the parent's objects, but none of its
// other threads, so it must not wait for those.

#ifndef TAP_OS_FORK_H
#define TAP_OS_FORK_H

#include <stdbool.h>
#include <stdint.h>

// Never 0. It is higher in a child than in the parent, and costs no system call.
uint64_t tap_process_generation(void);

// Has `exit` ask `is_needed`, and if so end the process at once, with its streams flushed and its
// status kept, before the destructors of the libraries loaded so far. Only the first call counts.
// Does nothing where the C library does not tell the status.
void tap_skip_destructors_if(bool (*is_needed)(void));

#endif
