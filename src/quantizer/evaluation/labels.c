#include "quantizer/evaluation/labels.h"

#include <stdlib.h>
#include <string.h>

#include "base/path.h"
#include "io/text.h"

#define SEPARATORS " \t,;\""

static void trim_end(char *text) {
    for (size_t end = strlen(text); end && strchr(SEPARATORS, text[end - 1]); end--) {
        text[end - 1] = '\0';
    }
}

// Leaves the line's name, which may be empty. Gives -1 if it does not end with a class.
static int64_t take_class(char *line) {
    char *digits = line + strlen(line);
    while (digits > line && !strchr(SEPARATORS, digits[-1])) {
        digits--;
    }
    // A column of floats is saved as 3.0.
    const size_t count = strspn(digits, "0123456789");
    if (!count || count > 9 || (digits[count] && strcmp(digits + count, ".0") != 0)) {
        return -1;
    }
    const int64_t number = strtol(digits, NULL, 10);
    *digits = '\0';
    trim_end(line);
    return number;
}

static tap_status read_line(tap_labels *labels, char *line, tap_arena *arena) {
    int64_t *number = &labels->classes[labels->count];
    *number = take_class(line);
    TAP_REQUIRE(*number >= 0,
                "'%s' does not end with a class's number; write that alone, or after "
                "the sample's file name",
                line);
    TAP_REQUIRE(labels->by_name.count == (*line ? labels->count : 0),
                "only some lines name their sample; name all, or none");
    const char *name = tap_file_name(line);
    TAP_REQUIRE(!tap_map_get_name(&labels->by_name, name), "'%s' is listed twice; list it once",
                name);
    labels->count++;
    return *line ? tap_map_put_name(&labels->by_name, arena, name, number) : NULL;
}

tap_status tap_read_labels(const char *path, size_t sample_count, tap_arena *arena,
                           tap_labels *labels) {
    char *rest = NULL;
    TAP_TRY(tap_read_text(path, arena, &rest));
    *labels = (tap_labels){path, TAP_NEW(arena, int64_t, strlen(rest) / 2 + 1)};
    TAP_CHECK_ALLOC(labels->classes);
    for (size_t number = 1; rest; number++) {
        char *line = tap_take_line(&rest);
        line += strspn(line, SEPARATORS);
        trim_end(line);
        const bool is_heading = number == 1 && !strpbrk(line, "0123456789");
        TAP_TRY_IN(*line && !is_heading ? read_line(labels, line, arena) : NULL, "'%s', line %zu",
                   path, number);
    }
    TAP_REQUIRE(labels->by_name.count || labels->count == sample_count,
                "'%s' has %zu class numbers for %zu samples; give one line for each", path,
                labels->count, sample_count);
    return NULL;
}

tap_status tap_label_of(const tap_labels *labels, size_t index, const tap_sample *sample,
                        int64_t *label) {
    const int64_t *found = labels->by_name.count
                               ? tap_map_get_name(&labels->by_name, tap_file_name(sample->name))
                               : &labels->classes[index];
    TAP_REQUIRE(found, "'%s' has no line for '%s'; add one", labels->path, sample->name);
    *label = *found;
    return NULL;
}
