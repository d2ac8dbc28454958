#include "os/file.h"

#include <stdio.h>
#include <string.h>

#include "os/win32.h"

tap_file_info tap_describe_file(const char *path) {
    HANDLE file = tap_open_existing(path, 0, true);
    if (!file) {
        return (tap_file_info){TAP_FILE_MISSING};
    }
    BY_HANDLE_FILE_INFORMATION facts;
    tap_file_info info = {TAP_FILE_SPECIAL};
    if (GetFileType(file) == FILE_TYPE_DISK && GetFileInformationByHandle(file, &facts)) {
        info = (tap_file_info){facts.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY ? TAP_FILE_FOLDER
                                                                                 : TAP_FILE_REGULAR,
                               {facts.dwVolumeSerialNumber,
                                (uint64_t)facts.nFileIndexHigh << 32 | facts.nFileIndexLow},
                               (uint64_t)facts.nFileSizeHigh << 32 | facts.nFileSizeLow};
    }
    CloseHandle(file);
    return info;
}

bool tap_real_path(const char *path, char real[TAP_MAX_PATH]) {
    HANDLE file = tap_open_existing(path, 0, true);
    if (!file) {
        return false;
    }
    tap_wide_path wide;
    const DWORD length = GetFinalPathNameByHandleW(file, wide.chars, TAP_MAX_PATH, 0);
    CloseHandle(file);
    if (!length || length >= TAP_MAX_PATH) {
        return false;
    }
    // The result starts with "\\?\", or with "\\?\UNC\" in place of a server's "\\".
    const bool is_on_server = wcsncmp(wide.chars + 4, L"UNC\\", 4) == 0;
    if (is_on_server) {
        wide.chars[6] = '\\';
    }
    return tap_narrow(wide.chars + (is_on_server ? 6 : 4), real);
}

char *tap_absolute_path(tap_arena *arena, const char *path) {
    tap_wide_path wide;
    char whole[TAP_MAX_PATH];
    const DWORD length = GetFullPathNameW(tap_widen(path).chars, TAP_MAX_PATH, wide.chars, NULL);
    const bool is_known = length && length < TAP_MAX_PATH && tap_narrow(wide.chars, whole);
    return tap_arena_format(arena, "%s", is_known ? whole : path);
}

tap_status tap_visit_folder(const char *folder, tap_name_visitor *visit, void *user) {
    char text[TAP_MAX_PATH];
    snprintf(text, sizeof text, "%s/*", folder);
    WIN32_FIND_DATAW entry;
    HANDLE listing = FindFirstFileW(tap_widen(text).chars, &entry);
    if (!tap_succeeded(listing != INVALID_HANDLE_VALUE)) {
        return tap_fail_errno("cannot open the folder '%s'", folder);
    }
    tap_status status = NULL;
    do {
        status = tap_narrow(entry.cFileName, text) ? visit(user, text) : NULL;
    } while (!status && FindNextFileW(listing, &entry));
    FindClose(listing);
    return status;
}
