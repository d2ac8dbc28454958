#include "os/library.h"

#include <stdlib.h>
#include <string.h>

#include "base/path.h"
#include "os/win32.h"

tap_library *tap_library_open(const char *path, const char **reason) {
    static _Thread_local tap_text message;
    tap_wide_path wide = tap_widen(path);
    // Given a whole path, the loader looks beside the library for those that it needs.
    const bool has_folder = tap_folder_length(path) &&
                            GetFullPathNameW(tap_widen(path).chars, TAP_MAX_PATH, wide.chars, NULL);
    HMODULE library =
        LoadLibraryExW(wide.chars, NULL, has_folder ? LOAD_WITH_ALTERED_SEARCH_PATH : 0);
    if (!library) {
        FormatMessageA(FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS, NULL,
                       GetLastError(), 0, message.chars, sizeof message.chars, NULL);
        message.chars[strcspn(message.chars, "\r\n")] = '\0';
        *reason = message.chars;
    }
    return (tap_library *)library;
}

void tap_library_close(tap_library *library) {
    FreeLibrary((HMODULE)library);
}

tap_library_function *tap_library_find(tap_library *library, const char *name) {
    return (tap_library_function *)GetProcAddress((HMODULE)library, name);
}

bool tap_set_variable(const char *name, const char *value) {
    return _wputenv_s(tap_widen(name).chars, tap_widen(value).chars) == 0;
}
