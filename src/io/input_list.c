#include "io/input_list.h"

#include <string.h>

#include "base/path.h"
#include "io/text.h"
#include "os/file.h"

#define SPACES " \t"

// Cuts the next entry from the front of a line, in place. Double quotes keep spaces in it.
static tap_status take_entry(char **rest, char **entry) {
    char *from = *rest;
    char *to = from;
    bool is_quoted = false;
    *entry = from;
    for (; *from && (is_quoted || !strchr(SPACES, *from)); from++) {
        if (*from == '"') {
            is_quoted = !is_quoted;
        } else {
            *to++ = *from;
        }
    }
    TAP_REQUIRE(!is_quoted, "a quotation mark is not closed");
    *rest = from + strspn(from, SPACES);
    *to = '\0';
    return NULL;
}

static tap_status resolve(const char *list, tap_arena *arena, const char **path) {
    if (!tap_is_absolute(*path)) {
        const char *beside = tap_path_beside(arena, list, *path);
        TAP_CHECK_ALLOC(beside);
        *path = tap_file_exists(beside) ? beside : *path;
    }
    return NULL;
}

static tap_status parse_line(char *rest, const char *list, tap_arena *arena, tap_list_line *line) {
    while (*rest) {
        char *text = NULL;
        TAP_TRY(take_entry(&rest, &text));
        tap_named_path entry = {NULL, text};
        char *mark = strstr(text, ":=");
        if (mark) {
            *mark = '\0';
            entry = (tap_named_path){text, mark + 2};
        }
        TAP_TRY(resolve(list, arena, &entry.path));
        TAP_APPEND(arena, line->entries, line->count, entry);
    }
    return NULL;
}

tap_status tap_read_input_list(const char *path, tap_arena *arena, tap_list_line **lines,
                               size_t *count) {
    char *rest = NULL;
    TAP_TRY(tap_read_text(path, arena, &rest));
    *lines = NULL;
    *count = 0;
    for (size_t number = 1; rest; number++) {
        char *start = tap_take_line(&rest);
        start += strspn(start, SPACES);
        // qnn-net-run names the outputs that it should save on lines like these.
        if (*start && *start != '#' && *start != '%') {
            tap_list_line line = {.number = number};
            TAP_TRY_IN(parse_line(start, path, arena, &line), "'%s', line %zu", path, number);
            TAP_APPEND(arena, *lines, *count, line);
        }
    }
    TAP_REQUIRE(*count, "'%s' lists no inputs; write one line of files for each sample", path);
    return NULL;
}
