#include "os/stdio.h"

#include "os/thread.h"

FILE *tap_open_text_stream(char **text, size_t *size) {
    return open_memstream(text, size);
}

static struct {
    tap_mutex lock;
    size_t callers;
    FILE *sink; // never closed, since another thread may have read `stdout` just before
    FILE *original;
} muting;

bool tap_mute_stdout(void) {
    tap_mutex_lock(&muting.lock);
    muting.sink = muting.sink ? muting.sink : fopen("/dev/null", "we");
    const bool is_muted = muting.sink;
    if (is_muted && muting.callers++ == 0) {
        muting.original = stdout;
        stdout = muting.sink;
    }
    tap_mutex_unlock(&muting.lock);
    return is_muted;
}

void tap_unmute_stdout(void) {
    tap_mutex_lock(&muting.lock);
    if (--muting.callers == 0) {
        stdout = muting.original;
    }
    tap_mutex_unlock(&muting.lock);
}
