#include "pages.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

void pages_release(const void *data, size_t size) {
    const size_t page = (size_t)sysconf(_SC_PAGESIZE);
    const size_t before = (page - (uintptr_t)data % page) % page;
    if (size >= before + page) {
        (void)madvise((char *)data + before, (size - before) / page * page, MADV_DONTNEED);
    }
}

// Each line starts as "7f3a40000000-7f3a48a00000 r--s".
static bool is_in_shared_file(uintptr_t first, uintptr_t end) {
    FILE *maps = fopen("/proc/self/maps", "re");
    if (!maps) {
        return false;
    }
    bool is_found = false;
    char *line = NULL;
    for (size_t room = 0; !is_found && getline(&line, &room, maps) > 0;) {
        char *rest = NULL;
        const uintptr_t low = strtoull(line, &rest, 16);
        const uintptr_t high = strtoull(rest + 1, &rest, 16);
        is_found = low <= first && end <= high && strncmp(rest, " r--s", 5) == 0;
    }
    free(line);
    (void)fclose(maps);
    return is_found;
}

void pages_release_if_file(const void *data, size_t size) {
    enum { WORTH_ASKING = 32 << 10 };
    if (size >= WORTH_ASKING && is_in_shared_file((uintptr_t)data, (uintptr_t)data + size)) {
        pages_release(data, size);
    }
}
