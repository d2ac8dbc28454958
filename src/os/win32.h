// What the files for Windows share.

#ifndef TAP_OS_WIN32_H
#define TAP_OS_WIN32_H

#define WIN32_LEAN_AND_MEAN
#include <windows.h>

#include "base/limits.h"
#include "base/status.h"

typedef struct tap_wide_path {
    wchar_t chars[TAP_MAX_PATH];
} tap_wide_path;

// Empty if the text is too long, which names no file.
tap_wide_path tap_widen(const char *text);
// The same the other way, with slashes for backslashes.
bool tap_narrow(const wchar_t *text, char narrow[TAP_MAX_PATH]);

// Passes a call's result through. If it is a failure, sets errno from the system's last error.
bool tap_succeeded(bool result);

// Opens what is there, which others may still read, delete and, with `shares_writing`, write. NULL
// on failure.
HANDLE tap_open_existing(const char *path, DWORD access, bool shares_writing);

#endif
