#include "os/thread.h"

#include "os/win32.h"

void tap_mutex_lock(tap_mutex *mutex) {
    AcquireSRWLockExclusive((SRWLOCK *)&mutex->system);
}

void tap_mutex_unlock(tap_mutex *mutex) {
    ReleaseSRWLockExclusive((SRWLOCK *)&mutex->system);
}

void tap_condition_wait(tap_condition *condition, tap_mutex *mutex) {
    SleepConditionVariableSRW((CONDITION_VARIABLE *)&condition->system, (SRWLOCK *)&mutex->system,
                              INFINITE, 0);
}

void tap_condition_broadcast(tap_condition *condition) {
    WakeAllConditionVariable((CONDITION_VARIABLE *)&condition->system);
}

static DWORD WINAPI enter(void *started) {
    const tap_thread *thread = started;
    thread->entry(thread->argument);
    return 0;
}

bool tap_thread_start(tap_thread *thread, void *(*entry)(void *argument), void *argument) {
    *thread = (tap_thread){NULL, entry, argument};
    thread->system = CreateThread(NULL, TAP_THREAD_STACK_BYTES, enter, thread,
                                  STACK_SIZE_PARAM_IS_A_RESERVATION, NULL);
    return thread->system;
}

void tap_thread_join(tap_thread *thread) {
    WaitForSingleObject(thread->system, INFINITE);
    CloseHandle(thread->system);
}

void tap_thread_yield(void) {
    SwitchToThread();
}
