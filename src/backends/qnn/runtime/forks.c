#include "backends/qnn/runtime/forks.h"

#include <stdatomic.h>

#include "os/fork.h"

static atomic_int backends;
static _Atomic uint64_t owner; // the generation of the process that has the threads, or 0

void tap_qnn_count_backends(int change) {
    if (!tap_qnn_lacks_threads() && atomic_fetch_add(&backends, change) + change == 0) {
        owner = 0;
    }
}

void tap_qnn_note_context(void) {
    // The library's destructors crash without its threads.
    tap_skip_destructors_if(tap_qnn_lacks_threads);
    uint64_t none = 0;
    atomic_compare_exchange_strong(&owner, &none, tap_process_generation());
}

bool tap_qnn_lacks_threads(void) {
    const uint64_t known = owner;
    return known && known != tap_process_generation();
}
