#include "backends/qnn/quiet.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

// The process has one standard output, so the first caller diverts it and the last puts it back.
static struct {
    pthread_mutex_t lock;
    size_t callers;
    int original;
} hiding = {PTHREAD_MUTEX_INITIALIZER};

static void point_output_at(int descriptor) {
    fflush(stdout);
    dup2(descriptor, STDOUT_FILENO);
    close(descriptor);
}

static bool divert(void) {
    hiding.original = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    if (hiding.original < 0) {
        return false;
    }
    const int sink = open("/dev/null", O_WRONLY | O_CLOEXEC);
    if (sink < 0) {
        close(hiding.original);
        return false;
    }
    point_output_at(sink);
    return true;
}

bool tap_qnn_hide_output(const tap_options *options) {
    if (!options->hide_qnn_output) {
        return false;
    }
    pthread_mutex_lock(&hiding.lock);
    const bool is_hidden = hiding.callers > 0 || divert();
    hiding.callers += is_hidden;
    pthread_mutex_unlock(&hiding.lock);
    return is_hidden;
}

void tap_qnn_restore_output(bool is_hidden) {
    if (!is_hidden) {
        return;
    }
    pthread_mutex_lock(&hiding.lock);
    if (--hiding.callers == 0) {
        point_output_at(hiding.original);
    }
    pthread_mutex_unlock(&hiding.lock);
}
