#include "base/temporary.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

const char *tap_temporary_folder(void) {
    const char *chosen = getenv("TMPDIR");
    return chosen && *chosen ? chosen : "/tmp";
}

tap_status tap_fail_temporary(void) {
    return tap_fail_errno("cannot keep tensors in '%s' (set TMPDIR to a folder with room)",
                          tap_temporary_folder());
}

tap_status tap_open_temporary(int *descriptor) {
    *descriptor = open(tap_temporary_folder(), O_TMPFILE | O_RDWR | O_EXCL | O_CLOEXEC, 0600);
    if (*descriptor >= 0) {
        return NULL;
    }
    // Not every file system has O_TMPFILE.
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/tensortap-XXXXXX", tap_temporary_folder());
    *descriptor = mkostemp(path, O_CLOEXEC);
    if (*descriptor < 0) {
        return tap_fail_temporary();
    }
    unlink(path);
    return NULL;
}
