// On Linux and Android, the static initialisers of mutexes and conditions are all zeros.

#include "os/thread.h"

#include <sched.h>

void tap_mutex_lock(tap_mutex *mutex) {
    pthread_mutex_lock(&mutex->system);
}

void tap_mutex_unlock(tap_mutex *mutex) {
    pthread_mutex_unlock(&mutex->system);
}

void tap_condition_wait(tap_condition *condition, tap_mutex *mutex) {
    pthread_cond_wait(&condition->system, &mutex->system);
}

void tap_condition_broadcast(tap_condition *condition) {
    pthread_cond_broadcast(&condition->system);
}

bool tap_thread_start(tap_thread *thread, void *(*entry)(void *argument), void *argument) {
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes) != 0) {
        return false;
    }
    pthread_attr_setstacksize(&attributes, TAP_THREAD_STACK_BYTES);
    const bool has_started = pthread_create(&thread->system, &attributes, entry, argument) == 0;
    pthread_attr_destroy(&attributes);
    return has_started;
}

void tap_thread_join(tap_thread *thread) {
    pthread_join(thread->system, NULL);
}

void tap_thread_yield(void) {
    sched_yield();
}
