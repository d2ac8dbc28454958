#include "os/process.h"

#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "os/clock.h"
#include "os/file.h"

static tap_status connect_ends(int ends[2]) {
    return socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0
               ? NULL
               : tap_fail_errno("cannot make a socket for another process");
}

static tap_process process_on(pid_t id, int socket) {
    return (tap_process){id, {socket, socket, .is_socket = true}};
}

// Returns an errno. A bare fork would inherit the locks of other threads, and hang.
static int spawn(const char *const *words, int socket, pid_t *id) {
    posix_spawn_file_actions_t actions;
    int error = posix_spawn_file_actions_init(&actions);
    if (error) {
        return error;
    }
    error = posix_spawn_file_actions_adddup2(&actions, socket, STDIN_FILENO);
    error = error ? error : posix_spawn_file_actions_adddup2(&actions, socket, STDOUT_FILENO);
    error = error ? error : posix_spawnp(id, *words, &actions, NULL, (char *const *)words, environ);
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

tap_status tap_process_start(const char *const *words, tap_process *process) {
    int ends[2];
    TAP_TRY(connect_ends(ends));
    pid_t id = 0;
    const int error = spawn(words, ends[1], &id);
    close(ends[1]);
    if (error) {
        close(ends[0]);
        errno = error;
        return tap_fail_errno("cannot start '%s'", *words);
    }
    *process = process_on(id, ends[0]);
    return NULL;
}

tap_status tap_process_fork(const tap_stream *standard, tap_process *process) {
    int ends[2];
    TAP_TRY(connect_ends(ends));
    const pid_t parent = getpid();
    const pid_t id = fork();
    if (id < 0) {
        tap_status status = tap_fail_errno("cannot start another process");
        close(ends[0]);
        close(ends[1]);
        return status;
    }
    if (id == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        if (getppid() != parent) {
            raise(SIGKILL);
        }
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    }
    close(ends[id != 0]);
    *process = process_on(id, ends[id == 0]);
    if (id == 0) {
        process->stream.input = standard->input;
        close((int)standard->output);
    }
    return NULL;
}

static tap_ending reap(pid_t id) {
    int how = 0;
    pid_t reaped = 0;
    do {
        reaped = waitpid(id, &how, 0);
    } while (reaped < 0 && errno == EINTR);
    tap_ending ending = {{"ended"}}; // all that is known in a program that ignores SIGCHLD
    if (reaped > 0 && WIFSIGNALED(how)) {
        const int number = WTERMSIG(how);
        snprintf(ending.text.chars, sizeof ending.text, "was ended by signal %d (%s)", number,
                 strsignal(number));
        ending.was_killed = number == SIGKILL || number == SIGTERM || number == SIGHUP;
    } else if (reaped > 0) {
        snprintf(ending.text.chars, sizeof ending.text, "exited with status %d", WEXITSTATUS(how));
    }
    return ending;
}

tap_ending tap_process_stop(tap_process *process, double seconds) {
    if (!process->id) {
        return (tap_ending){{"was not running"}};
    }
    const pid_t id = (pid_t)process->id;
    const int socket = (int)process->stream.input;
    shutdown(socket, SHUT_WR);
    char unread[4096];
    for (const double end = tap_now() + seconds; tap_now() < end;) {
        if (tap_stream_await(&process->stream, 50) && read(socket, unread, sizeof unread) <= 0) {
            break;
        }
    }
    // This leaves the status of a process that is already exiting as it is.
    kill(id, SIGKILL);
    tap_process_abandon(process);
    return reap(id);
}

void tap_process_abandon(tap_process *process) {
    if (process->id) {
        close((int)process->stream.input);
    }
    *process = (tap_process){0};
}

bool tap_library_path(char path[TAP_MAX_PATH]) {
    static const char inside = 0;
    Dl_info library;
    // Linked statically, this is the program's argv[0], which without a slash names no file.
    return dladdr(&inside, &library) && strchr(library.dli_fname, '/') &&
           tap_real_path(library.dli_fname, path);
}

bool tap_program_path(char path[TAP_MAX_PATH]) {
    return tap_real_path("/proc/self/exe", path);
}
