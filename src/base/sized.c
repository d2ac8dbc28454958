#include "base/sized.h"

#include <string.h>

tap_status tap_read_sized(const char *type, size_t size, const void *given, void *copy) {
    memset(copy, 0, size);
    if (given) {
        const size_t given_size = *(const size_t *)given;
        TAP_REQUIRE(given_size > sizeof given_size, "the size is %zu; set it to sizeof(%s)",
                    given_size, type);
        TAP_REQUIRE(given_size <= size,
                    "the size is %zu, but tensortap %s knows %zu bytes; set it to sizeof(%s), or "
                    "use the newer library that the program was built for",
                    given_size, TAP_VERSION, size, type);
        memcpy(copy, given, given_size);
    }
    *(size_t *)copy = size;
    return NULL;
}
