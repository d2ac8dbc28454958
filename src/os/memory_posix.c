#include "os/memory.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#ifdef __GLIBC__
#include <malloc.h>
#endif

#include "base/limits.h"
#include "base/numbers.h"

enum { HUGE_PAGE_BYTES = 2 << 20 };

void *tap_allocate_data(size_t bytes) {
    if (bytes < HUGE_PAGE_BYTES || bytes > SIZE_MAX / 2) {
        return aligned_alloc(TAP_DATA_ALIGNMENT, bytes);
    }
    const size_t whole = tap_round_up(bytes, HUGE_PAGE_BYTES);
    void *data = aligned_alloc(HUGE_PAGE_BYTES, whole);
    if (data) {
        // Huge pages are quicker to touch for the first time, and spread evenly over the caches.
        (void)madvise(data, whole, MADV_HUGEPAGE);
    }
    return data;
}

void tap_free_data(void *data) {
    free(data);
}

void *tap_reserve_pages(size_t size) {
    void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return pages == MAP_FAILED ? NULL : pages;
}

void tap_free_pages(void *pages, size_t size) {
    munmap(pages, size);
}

void tap_release_pages(const void *data, size_t size) {
    const size_t page = (size_t)sysconf(_SC_PAGESIZE);
    const size_t lead = (page - (uintptr_t)data % page) % page;
    if (size >= lead + page) {
        (void)madvise((char *)data + lead, (size - lead) / page * page, MADV_DONTNEED);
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

void tap_release_file_pages(const void *data, size_t size) {
    enum { WORTH_ASKING = 32 << 10 };
    if (size >= WORTH_ASKING && is_in_shared_file((uintptr_t)data, (uintptr_t)data + size)) {
        tap_release_pages(data, size);
    }
}

size_t tap_physical_memory_bytes(void) {
    return (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
}

// getrusage would count the memory of whatever program started this one.
size_t tap_resident_bytes(bool at_peak) {
    const char *label = at_peak ? "VmHWM:" : "VmRSS:";
    FILE *file = fopen("/proc/self/status", "re");
    if (!file) {
        return 0;
    }
    size_t kibibytes = 0;
    for (char line[256]; fgets(line, sizeof line, file);) {
        if (strncmp(line, label, strlen(label)) == 0) {
            kibibytes = strtoul(line + strlen(label), NULL, 10);
        }
    }
    (void)fclose(file);
    return kibibytes << 10;
}

void tap_forget_peak(void) {
    FILE *file = fopen("/proc/self/clear_refs", "we");
    if (file) {
        (void)fputs("5", file);
        (void)fclose(file);
    }
}

void tap_memory_trim(void) {
#ifdef __GLIBC__
    malloc_trim(0);
#endif
}
