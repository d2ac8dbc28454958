// Child processes.

#ifndef TAP_OS_PROCESS_H
#define TAP_OS_PROCESS_H

#include "base/limits.h"
#include "base/status.h"
#include "os/stream.h"

// Zeroed when there is none.
typedef struct tap_process {
    int id;
    tap_stream stream;
} tap_process;

// Runs a list of words that ends with NULL; the first is the program's path. The stream is its
// standard input and output. Its standard error is ours.
TAP_MUST_USE tap_status tap_process_start(const char *const *words, tap_process *process);
// Forks a process that has one thread. The child ends when this process does, and dumps no core.
// In the child, the id is 0 and the stream leads to the parent.
TAP_MUST_USE tap_status tap_process_fork(tap_process *process);
// Closes the stream, and kills the process unless it ends within `seconds`. Returns how it ended,
// as in "exited with status 1".
tap_text tap_process_stop(tap_process *process, double seconds);

// These give a real path, or return false if there is none: of the shared library that holds this
// code, and of this process's program.
bool tap_library_path(char path[TAP_MAX_PATH]);
bool tap_program_path(char path[TAP_MAX_PATH]);

#endif
