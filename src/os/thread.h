// Threads, and what they wait on.

#ifndef TAP_OS_THREAD_H
#define TAP_OS_THREAD_H

#include <stdbool.h>

#if defined(_WIN32)
// SRWLOCK and CONDITION_VARIABLE are each one pointer, and so is a thread's HANDLE.
typedef void *tap_system_mutex;
typedef void *tap_system_condition;
typedef void *tap_system_thread;
#else
#include <pthread.h>
typedef pthread_mutex_t tap_system_mutex;
typedef pthread_cond_t tap_system_condition;
typedef pthread_t tap_system_thread;
#endif

// Both start zeroed, and need no release.
typedef struct tap_mutex {
    tap_system_mutex system;
} tap_mutex;

typedef struct tap_condition {
    tap_system_condition system;
} tap_condition;

void tap_mutex_lock(tap_mutex *mutex);
void tap_mutex_unlock(tap_mutex *mutex);
// The caller holds `mutex`. It may return with no signal.
void tap_condition_wait(tap_condition *condition, tap_mutex *mutex);
void tap_condition_broadcast(tap_condition *condition);

typedef struct tap_thread {
    tap_system_thread system;
    void *(*entry)(void *argument);
    void *argument;
} tap_thread;

// The default is as little as 128 KB on some systems.
enum { TAP_THREAD_STACK_BYTES = 2 << 20 };

// Returns false if the system has no room for another. `thread` must not move until it is joined.
bool tap_thread_start(tap_thread *thread, void *(*entry)(void *argument), void *argument);
void tap_thread_join(tap_thread *thread);
// Offers this thread's core to any other that is ready.
void tap_thread_yield(void);

#endif
