// Threads, and what they wait on.

#ifndef TAP_OS_THREAD_H
#define TAP_OS_THREAD_H

#include <pthread.h>
#include <stdbool.h>

// Both start zeroed, and need no release.
typedef struct tap_mutex {
    pthread_mutex_t system;
} tap_mutex;

typedef struct tap_condition {
    pthread_cond_t system;
} tap_condition;

void tap_mutex_lock(tap_mutex *mutex);
void tap_mutex_unlock(tap_mutex *mutex);
// The caller holds `mutex`. It may return with no signal.
void tap_condition_wait(tap_condition *condition, tap_mutex *mutex);
void tap_condition_broadcast(tap_condition *condition);

typedef struct tap_thread {
    pthread_t system;
} tap_thread;

// Returns false if the system has no room for another.
bool tap_thread_start(tap_thread *thread, void *(*entry)(void *argument), void *argument);
void tap_thread_join(tap_thread *thread);
// Offers this thread's core to any other that is ready.
void tap_thread_yield(void);

#endif
