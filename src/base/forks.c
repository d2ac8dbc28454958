#include "base/forks.h"

#include <pthread.h>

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
