#include "os/memory.h"

#include "os/win32.h"

// These need windows.h first.
#include <malloc.h>
#include <psapi.h>

void *tap_allocate_data(size_t bytes) {
    return _aligned_malloc(bytes, TAP_DATA_ALIGNMENT);
}

void tap_free_data(void *data) {
    _aligned_free(data);
}

void *tap_reserve_pages(size_t size) {
    return VirtualAlloc(NULL, size, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
}

void tap_free_pages(void *pages, size_t size) {
    (void)size;
    VirtualFree(pages, 0, MEM_RELEASE);
}

// Unlocking pages that are not locked takes them out of the working set, and keeps their contents.
void tap_release_pages(const void *data, size_t size) {
    VirtualUnlock((void *)data, size);
}

void tap_release_file_pages(const void *data, size_t size) {
    MEMORY_BASIC_INFORMATION region;
    if (VirtualQuery(data, &region, sizeof region) && region.Type == MEM_MAPPED &&
        region.Protect == PAGE_READONLY) {
        tap_release_pages(data, size);
    }
}

size_t tap_physical_memory_bytes(void) {
    MEMORYSTATUSEX facts = {sizeof facts};
    GlobalMemoryStatusEx(&facts);
    return facts.ullTotalPhys;
}

size_t tap_resident_bytes(bool at_peak) {
    PROCESS_MEMORY_COUNTERS counters = {sizeof counters};
    K32GetProcessMemoryInfo(GetCurrentProcess(), &counters, sizeof counters);
    return at_peak ? counters.PeakWorkingSetSize : counters.WorkingSetSize;
}

void tap_forget_peak(void) {
}

// The heap returns large blocks as they are freed.
void tap_memory_trim(void) {
}
