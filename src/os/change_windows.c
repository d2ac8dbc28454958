#include "os/change.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "os/clock.h"
#include "os/file.h"
#include "os/win32.h"

bool tap_make_folder(const char *path) {
    return tap_succeeded(CreateDirectoryW(tap_widen(path).chars, NULL)) || errno == EEXIST;
}

bool tap_make_unique_folder(char *path) {
    enum { DIGITS = 6 };
    char *end = path + strlen(path) - DIGITS;
    for (unsigned number = (unsigned)tap_wall_nanoseconds();; number++) {
        snprintf(end, DIGITS + 1, "%06x", number & 0xFFFFFF);
        if (tap_succeeded(CreateDirectoryW(tap_widen(path).chars, NULL))) {
            return true;
        }
        if (errno != EEXIST) {
            return false;
        }
    }
}

void tap_remove_folder(const char *path) {
    RemoveDirectoryW(tap_widen(path).chars);
}

bool tap_may_write_in(const char *folder) {
    HANDLE opened = tap_open_existing(folder, FILE_ADD_FILE, true);
    return opened && CloseHandle(opened);
}

FILE *tap_create_file(const char *path) {
    return _wfopen(tap_widen(path).chars, L"wbN");
}

void tap_start_sync(FILE *stream) {
    (void)stream;
}

bool tap_sync_file(const char *path) {
    HANDLE file = tap_open_existing(path, GENERIC_WRITE, true);
    const bool is_synced = file && tap_succeeded(FlushFileBuffers(file));
    return file && CloseHandle(file) && is_synced;
}

bool tap_move_file(const char *from, const char *to) {
    return tap_succeeded(
        MoveFileExW(tap_widen(from).chars, tap_widen(to).chars, MOVEFILE_REPLACE_EXISTING));
}

void tap_remove_file(const char *path) {
    DeleteFileW(tap_widen(path).chars);
}

static bool has_attribute(const char *path, DWORD attribute, bool is_set) {
    const DWORD all = GetFileAttributesW(tap_widen(path).chars);
    return all != INVALID_FILE_ATTRIBUTES && ((all & attribute) != 0) == is_set;
}

bool tap_is_file_or_link(const char *path) {
    return has_attribute(path, FILE_ATTRIBUTE_DIRECTORY, false);
}

// A folder cannot be locked, so its lock is an object that is named after it, and exists only while
// its maker keeps it open.
static intptr_t lock_with(const char *folder, bool waits) {
    const tap_file_id id = tap_describe_file(folder).id;
    char name[64];
    snprintf(name, sizeof name, "Global\\tensortap-%" PRIx64 "-%" PRIx64, id.device, id.node);
    for (;; Sleep(10)) {
        HANDLE made = CreateEventA(NULL, FALSE, FALSE, name);
        if (made && GetLastError() != ERROR_ALREADY_EXISTS) {
            return (intptr_t)made;
        }
        if (!made || !CloseHandle(made) || !waits) {
            return TAP_NO_LOCK;
        }
    }
}

intptr_t tap_lock_folder(const char *folder) {
    return lock_with(folder, true);
}

intptr_t tap_try_locking_folder(const char *folder) {
    return has_attribute(folder, FILE_ATTRIBUTE_REPARSE_POINT, false) ? lock_with(folder, false)
                                                                      : TAP_NO_LOCK;
}

void tap_unlock_folder(intptr_t *lock) {
    if (*lock != TAP_NO_LOCK) {
        CloseHandle((HANDLE)*lock);
    }
    *lock = TAP_NO_LOCK;
}
