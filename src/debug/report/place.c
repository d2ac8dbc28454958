#include "debug/report/place.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/limits.h"
#include "base/numbers.h"
#include "base/path.h"
#include "base/sized.h"
#include "debug/report/files.h"
#include "io/input_list.h"
#include "os/file.h"
#include "os/string.h"

// Whether `path` leads to the folder's entry `name`, or to something inside that.
static bool lies_at(const char *path, const char *folder, const char *name) {
    char entry[TAP_MAX_PATH];
    char real_entry[TAP_MAX_PATH];
    char real_path[TAP_MAX_PATH];
    snprintf(entry, sizeof entry, "%s/%s", folder, name);
    if (!path || !tap_real_path(entry, real_entry) || !tap_real_path(path, real_path)) {
        return false;
    }
    const size_t length = strlen(real_entry);
    return strncmp(real_path, real_entry, length) == 0 &&
           (!real_path[length] || real_path[length] == '/');
}

bool tap_was_given_own_fix(const tap_report_place *place) {
    return lies_at(place->overrides, place->folder, TAP_FIX_FILE);
}

static bool is_at_risk(const char *path, const char *folder) {
    static const char *const entries[] = {TAP_REPORT_JSON, TAP_REPORT_PAGE, TAP_FIX_FILE,
                                          TAP_REPORT_REPRODUCER};
    for (size_t i = 0; i < TAP_COUNT_OF(entries); i++) {
        if (lies_at(path, folder, entries[i])) {
            return true;
        }
    }
    const char *name = tap_file_name(path);
    return tap_matches_pattern(TAP_FIX_VALUES, name) && lies_at(path, folder, name);
}

static tap_status check_input(const tap_report_place *place, const char *path) {
    TAP_REQUIRE(!path || !is_at_risk(path, place->folder),
                "a report in '%s' would replace the input '%s'; choose another folder",
                place->folder, path);
    return NULL;
}

static tap_status check_listed_inputs(const tap_report_place *place, tap_arena *arena) {
    tap_list_line *lines = NULL;
    size_t count = 0;
    TAP_TRY(check_input(place, place->input_list));
    TAP_TRY(tap_read_input_list(place->input_list, arena, &lines, &count));
    for (size_t line = 0; line < count; line++) {
        for (size_t i = 0; i < lines[line].count; i++) {
            TAP_TRY(check_input(place, lines[line].entries[i].path));
        }
    }
    return NULL;
}

static tap_status check_place(const tap_report_place *place) {
    TAP_REQUIRE(place->folder, "set the folder for the report");
    for (size_t i = 0; i < place->input_count; i++) {
        const char *item = place->inputs[i];
        TAP_TRY(check_input(place, item));
        // Either side of NAME=FILE may hold an equals sign too.
        for (const char *equals = strchr(item, '='); equals; equals = strchr(equals + 1, '=')) {
            TAP_TRY(check_input(place, equals + 1));
        }
    }
    if (!tap_was_given_own_fix(place)) {
        TAP_TRY(check_input(place, place->overrides));
    }
    tap_arena arena = {0};
    tap_status status = place->input_list ? check_listed_inputs(place, &arena) : NULL;
    tap_arena_release(&arena);
    return status;
}

tap_status tap_report_check_place(const tap_report_place *place) {
    tap_report_place own;
    TAP_TRY(TAP_READ_SIZED(tap_report_place, place, &own));
    return check_place(&own);
}
