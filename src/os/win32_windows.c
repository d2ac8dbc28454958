#include "os/win32.h"

#include <errno.h>
#include <string.h>

tap_wide_path tap_widen(const char *text) {
    tap_wide_path wide;
    if (!MultiByteToWideChar(CP_UTF8, 0, text, -1, wide.chars, TAP_MAX_PATH)) {
        *wide.chars = 0;
    }
    return wide;
}

bool tap_narrow(const wchar_t *text, char narrow[TAP_MAX_PATH]) {
    if (!WideCharToMultiByte(CP_UTF8, 0, text, -1, narrow, TAP_MAX_PATH, NULL, NULL)) {
        return false;
    }
    for (char *c = narrow; (c = strchr(c, '\\'));) {
        *c = '/';
    }
    return true;
}

static int errno_of(DWORD error) {
    switch (error) {
    case ERROR_FILE_NOT_FOUND:
    case ERROR_PATH_NOT_FOUND:
        return ENOENT;
    case ERROR_ACCESS_DENIED:
        return EACCES;
    case ERROR_SHARING_VIOLATION:
    case ERROR_USER_MAPPED_FILE:
        return EBUSY;
    case ERROR_DISK_FULL:
    case ERROR_HANDLE_DISK_FULL:
        return ENOSPC;
    case ERROR_ALREADY_EXISTS:
    case ERROR_FILE_EXISTS:
        return EEXIST;
    case ERROR_DIRECTORY:
        return ENOTDIR;
    case ERROR_INVALID_NAME:
        return EINVAL;
    case ERROR_FILENAME_EXCED_RANGE:
        return ENAMETOOLONG;
    case ERROR_BAD_EXE_FORMAT:
        return ENOEXEC;
    case ERROR_NOT_ENOUGH_MEMORY:
    case ERROR_COMMITMENT_LIMIT:
        return ENOMEM;
    default:
        return EIO;
    }
}

bool tap_succeeded(bool result) {
    if (!result) {
        errno = errno_of(GetLastError());
    }
    return result;
}

HANDLE tap_open_existing(const char *path, DWORD access, bool shares_writing) {
    const DWORD sharing =
        FILE_SHARE_READ | FILE_SHARE_DELETE | (shares_writing ? FILE_SHARE_WRITE : 0);
    HANDLE file = CreateFileW(tap_widen(path).chars, access, sharing, NULL, OPEN_EXISTING,
                              FILE_FLAG_BACKUP_SEMANTICS, NULL);
    return tap_succeeded(file != INVALID_HANDLE_VALUE) ? file : NULL;
}
