#include "backends/qnn/quiet.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

int tap_qnn_hide_output(const tap_options *options) {
    const int saved = options->hide_qnn_output ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0) : -1;
    const int sink = saved >= 0 ? open("/dev/null", O_WRONLY | O_CLOEXEC) : -1;
    if (sink >= 0) {
        fflush(stdout);
        dup2(sink, STDOUT_FILENO);
        close(sink);
    }
    return saved;
}

void tap_qnn_restore_output(int saved) {
    if (saved >= 0) {
        fflush(stdout);
        dup2(saved, STDOUT_FILENO);
        close(saved);
    }
}
