#include "backends/qnn/runtime/quiet.h"

#include <pthread.h>
#include <stdio.h>

// The library prints through `stdout`. Replacing that stream, rather than the descriptor, spares
// what other threads write without it, as Python's do. The first caller replaces it, and the last
// puts it back.
static struct {
    pthread_mutex_t lock;
    size_t callers;
    FILE *sink; // never closed, since another thread may have read `stdout` just before
    FILE *original;
} hiding = {PTHREAD_MUTEX_INITIALIZER};

bool tap_qnn_hide_output(const tap_options *options) {
    if (!options->hide_qnn_output) {
        return false;
    }
    pthread_mutex_lock(&hiding.lock);
    hiding.sink = hiding.sink ? hiding.sink : fopen("/dev/null", "we");
    const bool is_hidden = hiding.sink;
    if (is_hidden && hiding.callers++ == 0) {
        hiding.original = stdout;
        stdout = hiding.sink;
    }
    pthread_mutex_unlock(&hiding.lock);
    return is_hidden;
}

void tap_qnn_restore_output(bool is_hidden) {
    if (!is_hidden) {
        return;
    }
    pthread_mutex_lock(&hiding.lock);
    if (--hiding.callers == 0) {
        stdout = hiding.original;
    }
    pthread_mutex_unlock(&hiding.lock);
}
