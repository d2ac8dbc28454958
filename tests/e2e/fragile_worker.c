// Linked into a worker, this stands for a backend that breaks down. The environment directs it:
//   FRAGILE_NODE     breaks down unless this node is overridden
//   FRAGILE_HOW      "hang", "exit" or "overrun"; the default is to abort
//   FRAGILE_VERSION  the version to claim

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tensortap/tensortap.h"

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names
__typeof__(tap_session_create) __real_tap_session_create, __wrap_tap_session_create;
__typeof__(tap_version) __real_tap_version, __wrap_tap_version;

static bool is_overridden(const tap_options *options, const char *node) {
    for (size_t i = 0; i < options->override_count; i++) {
        if (strcmp(options->overrides[i].name, node) == 0) {
            return true;
        }
    }
    return false;
}

static void break_down(const char *how) {
    if (strcmp(how, "hang") == 0) {
        fprintf(stderr, "hanging as %d\n", getpid());
        pause();
    } else if (strcmp(how, "exit") == 0) {
        _exit(7);
    } else if (strcmp(how, "overrun") == 0) {
        char *copy = malloc(strlen(how)); // with no room for the terminator
        if (copy) {
            memcpy(copy, how, strlen(how));
            puts(copy);
        }
        free(copy);
    }
    abort();
}

tap_status __wrap_tap_session_create(const tap_model *model, const tap_options *options,
                                     tap_session **session) {
    const char *node = getenv("FRAGILE_NODE");
    const char *how = getenv("FRAGILE_HOW");
    puts("chatter, as from a vendor's library");
    fflush(stdout);
    if (node && !is_overridden(options, node)) {
        break_down(how ? how : "");
    }
    return __real_tap_session_create(model, options, session);
}

const char *__wrap_tap_version(void) {
    const char *claimed = getenv("FRAGILE_VERSION");
    return claimed ? claimed : __real_tap_version();
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
