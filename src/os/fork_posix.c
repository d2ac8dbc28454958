#include "os/fork.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static uint64_t generation = 1;

static void count_fork(void) {
    generation++;
}

__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(NULL, NULL, count_fork);
}

uint64_t tap_process_generation(void) {
    return generation;
}

#if defined(__GLIBC__)
static bool (*_Atomic skips_destructors)(void);

static void finish_exit(int status, void *unused) {
    (void)unused;
    if (skips_destructors()) {
        fflush(NULL);
        _exit(status);
    }
}

void tap_skip_destructors_if(bool (*is_needed)(void)) {
    bool (*none)(void) = NULL;
    if (atomic_compare_exchange_strong(&skips_destructors, &none, is_needed)) {
        // The handler outlives a dlclose, so the code that it is in must too.
        Dl_info own;
        if (dladdr(&generation, &own)) {
            (void)dlopen(own.dli_fname, RTLD_NOW | RTLD_NOLOAD | RTLD_NODELETE);
        }
        on_exit(finish_exit, NULL);
    }
}
#else
void tap_skip_destructors_if(bool (*is_needed)(void)) {
    (void)is_needed;
}
#endif
