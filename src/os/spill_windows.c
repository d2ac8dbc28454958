#include "os/spill.h"

#include <stdlib.h>
#include <string.h>

#include "base/arena.h"
#include "base/numbers.h"
#include "os/win32.h"

// Copies share windows, because each is a file of its own: one that is mapped cannot grow.
enum { WINDOW_BYTES = 64 << 20 };

typedef struct window {
    struct window *older;
    char *data;
    size_t size;
    size_t used;
} window;

struct tap_spill {
    tap_arena arena;
    window *newest;
};

tap_status tap_spill_create(tap_spill **spill) {
    *spill = calloc(1, sizeof **spill);
    TAP_CHECK_ALLOC(*spill);
    return NULL;
}

void tap_spill_free(tap_spill *spill) {
    if (!spill) {
        return;
    }
    for (const window *each = spill->newest; each; each = each->older) {
        UnmapViewOfFile(each->data);
    }
    tap_arena_release(&spill->arena);
    free(spill);
}

// The file has its room from the start, and goes with the view however the process ends.
static char *map_temporary(uint64_t size) {
    tap_wide_path folder;
    tap_wide_path path;
    if (!tap_succeeded(GetTempPathW(TAP_MAX_PATH, folder.chars) &&
                       GetTempFileNameW(folder.chars, L"tap", 0, path.chars))) {
        return NULL;
    }
    HANDLE file = CreateFileW(path.chars, GENERIC_READ | GENERIC_WRITE, 0, NULL, OPEN_EXISTING,
                              FILE_FLAG_DELETE_ON_CLOSE, NULL);
    if (!tap_succeeded(file != INVALID_HANDLE_VALUE)) {
        return NULL;
    }
    HANDLE section =
        CreateFileMappingW(file, NULL, PAGE_READWRITE, (DWORD)(size >> 32), (DWORD)size, NULL);
    char *view = section ? MapViewOfFile(section, FILE_MAP_WRITE, 0, 0, 0) : NULL;
    tap_succeeded(view);
    if (section) {
        CloseHandle(section);
    }
    CloseHandle(file);
    return view;
}

tap_status tap_spill_copy(tap_spill *spill, const void *bytes, size_t size, void **copy) {
    if (!spill->newest || size > spill->newest->size - spill->newest->used) {
        window *made = TAP_NEW(&spill->arena, window, 1);
        TAP_CHECK_ALLOC(made);
        const size_t room = tap_round_up(tap_max_size(size, 1), WINDOW_BYTES);
        *made = (window){spill->newest, map_temporary(room), room};
        if (!made->data) {
            return tap_fail_errno(
                "cannot keep tensors in a temporary file (set TMP to a folder with room)");
        }
        spill->newest = made;
    }
    window *newest = spill->newest;
    *copy = memcpy(newest->data + newest->used, bytes, size);
    VirtualUnlock(*copy, size);
    newest->used += tap_round_up(size, TAP_DATA_ALIGNMENT);
    return NULL;
}
