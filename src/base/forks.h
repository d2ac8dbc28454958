// Tells a forked child from its parent. A child has copies of the parent's objects, but none of its
// other threads, so it must not wait for those.

#ifndef TAP_BASE_FORKS_H
#define TAP_BASE_FORKS_H

#include <stdint.h>

// Never 0. It is higher in a child than in the parent, and costs no system call.
uint64_t tap_process_generation(void);

#endif
