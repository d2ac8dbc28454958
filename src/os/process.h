// Child processes.

#ifndef TAP_OS_PROCESS_H
#define TAP_OS_PROCESS_H

#include "base/limits.h"
#include "base/status.h"
#include "os/stream.h"

#if defined(_WIN32)
#define TAP_SYSTEM_NAME "windows"
#define TAP_PROGRAM_SUFFIX ".exe"
#elif defined(__ANDROID__)
#define TAP_SYSTEM_NAME "android"
#define TAP_PROGRAM_SUFFIX ""
#else
#define TAP_SYSTEM_NAME "linux"
#define TAP_PROGRAM_SUFFIX ""
#endif

// Zeroed when there is none.
typedef struct tap_process {
    intptr_t id;
    tap_stream stream;
} tap_process;

typedef struct tap_ending {
    tap_text text;   // as in "exited with status 1"
    bool was_killed; // from outside, as by a system that is short of memory
} tap_ending;

// Runs a list of words that ends with NULL. The first is the program's path, or its name on the
// PATH. The stream is its standard input and output. Its standard error is ours.
TAP_MUST_USE tap_status tap_process_start(const char *const *words, tap_process *process);
// Makes a copy of a process that has one thread, and has done nothing but take its `standard`
// stream. The child ends when this process does, and dumps no core. In the child the id is 0, and
// the stream reads what `standard` does but writes to the parent.
TAP_MUST_USE tap_status tap_process_fork(const tap_stream *standard, tap_process *process);
// Closes the stream, and kills the process unless it ends within `seconds`.
tap_ending tap_process_stop(tap_process *process, double seconds);
// For the copy that a forked child has of its parent's: leaves the process running.
void tap_process_abandon(tap_process *process);

// These give a real path, or return false if there is none: of the shared library that holds this
// code, and of this process's program.
bool tap_library_path(char path[TAP_MAX_PATH]);
bool tap_program_path(char path[TAP_MAX_PATH]);

#endif
