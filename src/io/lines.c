#include <stdlib.h>
#include <string.h>

#include "io/text.h"
#include "tensortap/tools.h"

typedef struct owned_lines {
    tap_strings lines;
    tap_arena arena;
} owned_lines;

static tap_status load(const char *path, owned_lines *made) {
    char *rest = NULL;
    const char **lines = NULL;
    size_t count = 0;
    TAP_TRY(tap_read_text(path, &made->arena, &rest));
    while (rest) {
        char *line = tap_take_line(&rest);
        line += strspn(line, " \t");
        for (size_t end = strlen(line); end && strchr(" \t", line[end - 1]); end--) {
            line[end - 1] = '\0';
        }
        TAP_APPEND(&made->arena, lines, count, line);
        made->lines = (tap_strings){lines, *line ? count : made->lines.count};
    }
    return NULL;
}

tap_status tap_lines_load(const char *path, tap_strings **lines) {
    owned_lines *made = calloc(1, sizeof *made);
    TAP_CHECK_ALLOC(made);
    tap_status status = load(path, made);
    if (status) {
        tap_lines_free(&made->lines);
        return status;
    }
    *lines = &made->lines;
    return NULL;
}

void tap_lines_free(tap_strings *lines) {
    if (lines) {
        tap_arena_release(&((owned_lines *)lines)->arena);
        free(lines);
    }
}
