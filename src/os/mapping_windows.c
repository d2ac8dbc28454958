#include "os/mapping.h"

#include <errno.h>
#include <string.h>

#include "os/file.h"
#include "os/win32.h"

// A mapped file cannot be replaced or deleted, so a small one is better copied.
enum { LARGEST_COPIED_FILE = 4 << 20 };

static void *map_view(HANDLE file, uint64_t size, bool is_writable) {
    HANDLE section = CreateFileMappingW(file, NULL, is_writable ? PAGE_READWRITE : PAGE_READONLY,
                                        (DWORD)(size >> 32), (DWORD)size, NULL);
    void *view = section
                     ? MapViewOfFile(section, is_writable ? FILE_MAP_WRITE : FILE_MAP_READ, 0, 0, 0)
                     : NULL;
    tap_succeeded(view);
    if (section) {
        CloseHandle(section);
    }
    return view;
}

tap_status tap_map_memory(size_t size, void **data, tap_bytes *mapping) {
    static uint8_t nothing;
    *data = size ? map_view(INVALID_HANDLE_VALUE, size, true) : &nothing;
    TAP_CHECK_ALLOC(*data);
    *mapping = (tap_bytes){*data, size};
    return NULL;
}

static tap_file_stamp stamp_of(HANDLE file) {
    BY_HANDLE_FILE_INFORMATION facts = {0};
    GetFileInformationByHandle(file, &facts);
    return (tap_file_stamp){
        facts.dwVolumeSerialNumber, (uint64_t)facts.nFileIndexHigh << 32 | facts.nFileIndexLow,
        (int64_t)facts.nFileSizeHigh << 32 | facts.nFileSizeLow,
        (int64_t)facts.ftLastWriteTime.dwHighDateTime << 32 | facts.ftLastWriteTime.dwLowDateTime};
}

static tap_status replace_by_copy(tap_bytes *mapping) {
    tap_bytes view = *mapping;
    void *copy = NULL;
    *mapping = (tap_bytes){0};
    tap_status status = tap_map_memory(view.size, &copy, mapping);
    if (!status) {
        memcpy(copy, view.data, view.size);
    }
    tap_unmap_file(&view);
    return status;
}

static tap_status map_handle(HANDLE file, const char *path, bool has_writer, tap_bytes *mapping,
                             tap_file_stamp *stamp) {
    const tap_file_stamp found = stamp_of(file);
    if (!found.size) {
        return NULL;
    }
    const uint8_t *view = map_view(file, 0, false);
    if (!view) {
        return tap_fail_errno("cannot map '%s'", path);
    }
    *mapping = (tap_bytes){view, (size_t)found.size};
    if (stamp && (has_writer || found.size <= LARGEST_COPIED_FILE)) {
        return replace_by_copy(mapping);
    }
    if (stamp) {
        *stamp = found;
    }
    return NULL;
}

tap_status tap_map_lasting_file(const char *path, tap_bytes *mapping, tap_file_stamp *stamp) {
    *mapping = (tap_bytes){(const uint8_t *)"", 0};
    const tap_file_kind kind = tap_describe_file(path).kind;
    TAP_REQUIRE(kind == TAP_FILE_REGULAR || kind == TAP_FILE_MISSING, "'%s' is not a regular file",
                path);
    HANDLE file = tap_open_existing(path, GENERIC_READ, false);
    const bool has_writer = !file;
    file = file ? file : tap_open_existing(path, GENERIC_READ, true);
    if (!file) {
        return tap_fail_errno("cannot open '%s'", path);
    }
    tap_status status = map_handle(file, path, has_writer, mapping, stamp);
    CloseHandle(file);
    return status;
}

tap_status tap_map_file(const char *path, tap_bytes *mapping) {
    return tap_map_lasting_file(path, mapping, NULL);
}

// The lease is a handle that shares no writing. Handles have only 32 bits that count.
tap_status tap_lease_file(const char *path, const tap_file_stamp *stamp, int *lease) {
    HANDLE file = tap_open_existing(path, GENERIC_READ, false);
    const bool has_writer = !file && errno == EBUSY;
    *lease = file ? HandleToLong(file) : -1;
    const tap_file_id id = tap_describe_file(path).id;
    const tap_file_stamp now = file ? stamp_of(file) : *stamp;
    if (id.device == stamp->device && id.node == stamp->node &&
        (has_writer || now.size != stamp->size || now.modified != stamp->modified)) {
        return tap_fail(TAP_IO_FAILED,
                        "'%s' has been written over since it was opened; load the model again",
                        path);
    }
    return NULL;
}

void tap_end_lease(int lease) {
    if (lease >= 0) {
        CloseHandle(LongToHandle(lease));
    }
}

void tap_unmap_file(tap_bytes *mapping) {
    if (mapping->size) {
        UnmapViewOfFile(mapping->data);
    }
    *mapping = (tap_bytes){0};
}
