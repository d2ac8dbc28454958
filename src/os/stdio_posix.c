#include "os/stdio.h"

#include "os/thread.h"

FILE *tap_open_text_stream(char **text, size_t *size) {
    return open_memstream(text, size);
}

bool tap_flush_text_stream(FILE *stream) {
    return fflush(stream) == 0 && !ferror(stream);
}

bool tap_close_text_stream(FILE *stream) {
    const bool is_whole = tap_flush_text_stream(stream);
    return fclose(stream) == 0 && is_whole;
}

#if defined(__GLIBC__) || defined(__BIONIC__)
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
#else
// musl's `stdout` is constant.
bool tap_mute_stdout(void) {
    return false;
}

void tap_unmute_stdout(void) {
}
#endif
