#include "os/spill.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/arena.h"
#include "base/numbers.h"

// Copies share windows, because a process may have only so many mappings.
enum { WINDOW_BYTES = 16 << 20 };

// A mapped range of the file.
typedef struct window {
    struct window *older;
    char *data;
    size_t offset;
    size_t size;
    size_t used;
} window;

struct tap_spill {
    int file;
    tap_arena arena;
    window *newest;
};

static const char *temporary_folder(void) {
    const char *chosen = getenv("TMPDIR");
#if defined(__ANDROID__)
    return chosen && *chosen ? chosen : "/data/local/tmp";
#else
    return chosen && *chosen ? chosen : "/tmp";
#endif
}

static tap_status fail_temporary(void) {
    return tap_fail_errno("cannot keep tensors in '%s' (set TMPDIR to a folder with room)",
                          temporary_folder());
}

// The file has no name, so it is not left behind however the process ends.
static tap_status open_temporary(int *descriptor) {
    *descriptor = open(temporary_folder(), O_TMPFILE | O_RDWR | O_EXCL | O_CLOEXEC, 0600);
    if (*descriptor >= 0) {
        return NULL;
    }
    // Not every file system has O_TMPFILE.
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/tensortap-XXXXXX", temporary_folder());
    *descriptor = mkostemp(path, O_CLOEXEC);
    if (*descriptor < 0) {
        return fail_temporary();
    }
    unlink(path);
    return NULL;
}

tap_status tap_spill_create(tap_spill **spill) {
    tap_spill *made = calloc(1, sizeof *made);
    TAP_CHECK_ALLOC(made);
    tap_status status = open_temporary(&made->file);
    if (status) {
        free(made);
        return status;
    }
    *spill = made;
    return NULL;
}

void tap_spill_free(tap_spill *spill) {
    if (!spill) {
        return;
    }
    for (const window *each = spill->newest; each; each = each->older) {
        munmap(each->data, each->size);
    }
    close(spill->file);
    tap_arena_release(&spill->arena);
    free(spill);
}

static tap_status add_window(tap_spill *spill, size_t least) {
    window *made = TAP_NEW(&spill->arena, window, 1);
    TAP_CHECK_ALLOC(made);
    made->older = spill->newest;
    made->offset = made->older ? made->older->offset + made->older->size : 0;
    made->size = tap_round_up(tap_max_size(least, 1), WINDOW_BYTES);
    made->data = mmap(NULL, made->size, PROT_READ | PROT_WRITE, MAP_SHARED, spill->file,
                      (off_t)made->offset);
    if (made->data == MAP_FAILED) {
        return fail_temporary();
    }
    spill->newest = made;
    return NULL;
}

// Through the mapping, a full disk would be a SIGBUS rather than an error.
static tap_status write_at(int file, const char *bytes, size_t size, size_t offset) {
    for (size_t done = 0; done < size;) {
        const ssize_t count = pwrite(file, bytes + done, size - done, (off_t)(offset + done));
        if (count < 0 && errno != EINTR) {
            return fail_temporary();
        }
        done += count < 0 ? 0 : (size_t)count;
    }
    return NULL;
}

tap_status tap_spill_copy(tap_spill *spill, const void *bytes, size_t size, void **copy) {
    if (!spill->newest || size > spill->newest->size - spill->newest->used) {
        TAP_TRY(add_window(spill, size));
    }
    window *newest = spill->newest;
    TAP_TRY(write_at(spill->file, bytes, size, newest->offset + newest->used));
    *copy = newest->data + newest->used;
    newest->used += tap_round_up(size, TAP_DATA_ALIGNMENT);
    return NULL;
}
