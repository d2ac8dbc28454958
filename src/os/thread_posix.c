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
    return pthread_create(&thread->system, NULL, entry, argument) == 0;
}

void tap_thread_join(tap_thread *thread) {
    pthread_join(thread->system, NULL);
}

void tap_thread_yield(void) {
    sched_yield();
}
