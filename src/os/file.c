#include "os/file.h"

#include <stdlib.h>
#include <string.h>

#include "os/string.h"

#define DIGITS "0123456789"

typedef struct listing {
    const char *folder;
    const char *pattern;
    tap_arena *arena;
    const char **paths;
    size_t count;
} listing;

// By their bytes, except that numbers go by their value.
static int by_number(const void *a, const void *b) {
    const char *left = *(const char *const *)a;
    const char *right = *(const char *const *)b;
    for (const char *x = left, *y = right; *x && *y;) {
        const size_t digits[] = {strspn(x, DIGITS), strspn(y, DIGITS)};
        const bool are_numbers = digits[0] && digits[1];
        const size_t zeros[] = {are_numbers ? strspn(x, "0") : 0, are_numbers ? strspn(y, "0") : 0};
        const size_t length = are_numbers ? digits[0] - zeros[0] : 1;
        const int order = are_numbers && length != digits[1] - zeros[1]
                              ? (int)length - (int)(digits[1] - zeros[1])
                              : memcmp(x + zeros[0], y + zeros[1], length);
        if (order) {
            return order;
        }
        x += zeros[0] + length;
        y += zeros[1] + length;
    }
    return strcmp(left, right);
}

static tap_status collect(void *user, const char *name) {
    listing *l = user;
    if (tap_matches_pattern(l->pattern, name)) {
        const bool is_ended =
            *l->folder && strchr(TAP_SEPARATORS, l->folder[strlen(l->folder) - 1]);
        const char *path =
            tap_arena_format(l->arena, "%s%s%s", l->folder, is_ended ? "" : "/", name);
        TAP_CHECK_ALLOC(path);
        TAP_APPEND(l->arena, l->paths, l->count, path);
    }
    return NULL;
}

tap_status tap_list_folder(const char *folder, const char *pattern, tap_arena *arena,
                           const char ***paths, size_t *count) {
    listing l = {folder, pattern, arena};
    tap_status status = tap_visit_folder(folder, collect, &l);
    if (l.count) {
        qsort(l.paths, l.count, sizeof *l.paths, by_number);
    }
    *paths = l.paths;
    *count = l.count;
    return status;
}
