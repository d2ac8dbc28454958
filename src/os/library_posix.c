#include "os/library.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

tap_library *tap_library_open(const char *path, const char **reason) {
    tap_library *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library) {
        *reason = dlerror();
    }
    return library;
}

void tap_library_close(tap_library *library) {
    dlclose(library);
}

tap_library_function *tap_library_find(tap_library *library, const char *name) {
    void *symbol = dlsym(library, name);
    tap_library_function *function = NULL;
    memcpy(&function, &symbol, sizeof symbol);
    return function;
}

bool tap_set_variable(const char *name, const char *value) {
    return setenv(name, value, 1) == 0;
}
