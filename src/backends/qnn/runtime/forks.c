#include "backends/qnn/runtime/forks.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/forks.h"

static atomic_int backends;
static _Atomic uint64_t owner; // the generation of the process that has the threads, or 0

void tap_qnn_count_backends(int change) {
    if (!tap_qnn_lacks_threads() && atomic_fetch_add(&backends, change) + change == 0) {
        owner = 0;
    }
}

#if defined(__GLIBC__)
// The library's destructors, which would come next, crash without its threads.
static void finish_exit(int status, void *unused) {
    (void)unused;
    if (tap_qnn_lacks_threads()) {
        fflush(NULL);
        _exit(status);
    }
}
#endif

void tap_qnn_note_context(void) {
#if defined(__GLIBC__)
    static atomic_flag is_registered = ATOMIC_FLAG_INIT;
    if (!atomic_flag_test_and_set(&is_registered)) {
        // The handler outlives a dlclose, so the code that it is in must too.
        Dl_info own;
        if (dladdr(&is_registered, &own)) {
            (void)dlopen(own.dli_fname, RTLD_NOW | RTLD_NOLOAD | RTLD_NODELETE);
        }
        on_exit(finish_exit, NULL);
    }
#endif
    uint64_t none = 0;
    atomic_compare_exchange_strong(&owner, &none, tap_process_generation());
}

bool tap_qnn_lacks_threads(void) {
    const uint64_t known = owner;
    return known && known != tap_process_generation();
}
