// Windows has no fork.

#include "os/fork.h"

uint64_t tap_process_generation(void) {
    return 1;
}

void tap_skip_destructors_if(bool (*is_needed)(void)) {
    (void)is_needed;
}
