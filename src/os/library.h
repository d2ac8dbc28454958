// Shared libraries.

#ifndef TAP_OS_LIBRARY_H
#define TAP_OS_LIBRARY_H

#include "base/status.h"

#if defined(_WIN32)
#define TAP_LIBRARY_PREFIX ""
#define TAP_LIBRARY_SUFFIX ".dll"
#else
#define TAP_LIBRARY_PREFIX "lib"
#define TAP_LIBRARY_SUFFIX ".so"
#endif
#define TAP_LIBRARY_NAME(stem) TAP_LIBRARY_PREFIX stem TAP_LIBRARY_SUFFIX

typedef struct tap_library tap_library;
typedef void tap_library_function(void);

// A path with no slash is searched for. On failure returns NULL, and sets `reason`, which is valid
// until this thread's next call here.
tap_library *tap_library_open(const char *path, const char **reason);
void tap_library_close(tap_library *library);
// NULL if there is none. Cast the result to the function's type.
tap_library_function *tap_library_find(tap_library *library, const char *name);

// Sets a variable of the environment, for a library to read. Returns false if memory runs out.
bool tap_set_variable(const char *name, const char *value);

#endif
