#include "os/stdio.h"

#include <fcntl.h>
#include <io.h>
#include <stdint.h>
#include <stdlib.h>

#include "os/thread.h"

// The C library has no stream in memory, so each is a temporary file that is read back.
typedef struct text_stream {
    struct text_stream *next;
    FILE *file;
    char **text;
    size_t *size;
} text_stream;

static tap_mutex lock;
static text_stream *streams;

FILE *tap_open_text_stream(char **text, size_t *size) {
    text_stream *made = malloc(sizeof *made);
    FILE *file = made ? tmpfile() : NULL;
    if (!file) {
        free(made);
        return NULL;
    }
    *text = NULL;
    tap_mutex_lock(&lock);
    *made = (text_stream){streams, file, text, size};
    streams = made;
    tap_mutex_unlock(&lock);
    return file;
}

static text_stream *find(const FILE *file, bool removes) {
    tap_mutex_lock(&lock);
    text_stream **link = &streams;
    while ((*link)->file != file) {
        link = &(*link)->next;
    }
    text_stream *found = *link;
    *link = removes ? found->next : found;
    tap_mutex_unlock(&lock);
    return found;
}

bool tap_flush_text_stream(FILE *stream) {
    const text_stream *own = find(stream, false);
    const int64_t length = fflush(stream) == 0 && !ferror(stream) ? _ftelli64(stream) : -1;
    char *text = length < 0 ? NULL : realloc(*own->text, (size_t)length + 1);
    if (!text) {
        return false;
    }
    rewind(stream);
    *own->text = text;
    *own->size = fread(text, 1, (size_t)length, stream);
    text[*own->size] = '\0';
    return fseek(stream, 0, SEEK_END) == 0 && *own->size == (size_t)length;
}

bool tap_close_text_stream(FILE *stream) {
    const bool is_whole = tap_flush_text_stream(stream);
    free(find(stream, true));
    return fclose(stream) == 0 && is_whole;
}

// `stdout` cannot be assigned, so its descriptor is redirected.
static size_t muters;
static int original;

bool tap_mute_stdout(void) {
    tap_mutex_lock(&lock);
    if (!muters) {
        fflush(stdout);
        const int sink = _open("NUL", _O_WRONLY);
        original = sink < 0 ? -1 : _dup(_fileno(stdout));
        if (original >= 0) {
            _dup2(sink, _fileno(stdout));
        }
        if (sink >= 0) {
            _close(sink);
        }
    }
    const bool is_muted = original >= 0;
    muters += is_muted;
    tap_mutex_unlock(&lock);
    return is_muted;
}

void tap_unmute_stdout(void) {
    tap_mutex_lock(&lock);
    if (--muters == 0) {
        fflush(stdout);
        _dup2(original, _fileno(stdout));
        _close(original);
    }
    tap_mutex_unlock(&lock);
}
