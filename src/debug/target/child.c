#include "debug/target/child.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/cpu.h"
#include "base/temporary.h"

// Returns an errno. A bare fork would inherit the locks of the vendor's threads, and hang.
static int spawn(const char *program, int socket, int file, pid_t *id) {
    char numbers[2][16];
    snprintf(numbers[0], sizeof numbers[0], "%d", socket);
    snprintf(numbers[1], sizeof numbers[1], "%d", file);
    char *const words[] = {(char *)program, numbers[0], numbers[1], NULL};
    posix_spawn_file_actions_t actions;
    int error = posix_spawn_file_actions_init(&actions);
    if (error) {
        return error;
    }
    // Duplicating a descriptor onto itself keeps it open in this child alone.
    error = posix_spawn_file_actions_adddup2(&actions, socket, socket);
    if (!error) {
        error = posix_spawn_file_actions_adddup2(&actions, file, file);
    }
    if (!error) {
        error = posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    }
    if (!error) {
        error = posix_spawn(id, program, &actions, NULL, words, environ);
    }
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

static tap_status connect_and_spawn(const char *program, tap_child *child) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) {
        return tap_fail_errno("cannot make a socket for '%s'", program);
    }
    const int error = spawn(program, ends[1], child->file, &child->id);
    close(ends[1]);
    if (error) {
        close(ends[0]);
        errno = error;
        return tap_fail_errno("cannot start '%s'", program);
    }
    child->socket = ends[0];
    return NULL;
}

tap_status tap_child_start(const char *program, tap_child *child) {
    tap_child made = {0};
    TAP_TRY(tap_open_temporary(&made.file));
    tap_status status = connect_and_spawn(program, &made);
    if (status) {
        close(made.file);
        return status;
    }
    *child = made;
    return NULL;
}

tap_hearing tap_child_listen(const tap_child *child, double seconds, void *packet, size_t size) {
    const double deadline = tap_now() + seconds;
    struct pollfd watched = {child->socket, POLLIN};
    for (;;) {
        const double left = deadline - tap_now();
        if (left <= 0) {
            return TAP_CHILD_IS_LATE;
        }
        if (poll(&watched, 1, (int)fmin(ceil(left * 1000), INT_MAX)) > 0) {
            return recv(child->socket, packet, size, 0) > 0 ? TAP_HEARD : TAP_CHILD_ENDED;
        }
    }
}

static tap_text reap(pid_t id) {
    int how = 0;
    pid_t reaped = 0;
    do {
        reaped = waitpid(id, &how, 0);
    } while (reaped < 0 && errno == EINTR);
    tap_text text = {"ended"}; // all that is known in a program that ignores SIGCHLD
    if (reaped > 0 && WIFSIGNALED(how)) {
        snprintf(text.chars, sizeof text.chars, "was ended by signal %d (%s)", WTERMSIG(how),
                 strsignal(WTERMSIG(how)));
    } else if (reaped > 0) {
        snprintf(text.chars, sizeof text.chars, "exited with status %d", WEXITSTATUS(how));
    }
    return text;
}

tap_text tap_child_stop(tap_child *child, double seconds) {
    if (!child->id) {
        return (tap_text){"was not running"};
    }
    char unwanted = 0;
    shutdown(child->socket, SHUT_WR);
    (void)tap_child_listen(child, seconds, &unwanted, sizeof unwanted);
    // This leaves the status of a process that is already exiting as it is.
    kill(child->id, SIGKILL);
    const tap_text ending = reap(child->id);
    close(child->socket);
    close(child->file);
    *child = (tap_child){0};
    return ending;
}
