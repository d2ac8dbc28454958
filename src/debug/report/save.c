// Writes a report's folder, and keeps it from harming the files that the report was made from.

#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/numbers.h"
#include "base/sized.h"
#include "debug/report/files.h"
#include "debug/report/json.h"
#include "io/folder.h"
#include "io/input_list.h"

typedef struct site {
    const tap_report_place *place;
    tap_arena arena;
    tap_folder *folder;
} site;

// Whether `path` leads to the folder's entry `name`, or to something inside that.
static bool lies_at(const char *path, const char *folder, const char *name) {
    char entry[PATH_MAX];
    char real_entry[PATH_MAX];
    char real_path[PATH_MAX];
    snprintf(entry, sizeof entry, "%s/%s", folder, name);
    if (!path || !realpath(entry, real_entry) || !realpath(path, real_path)) {
        return false;
    }
    const size_t length = strlen(real_entry);
    return strncmp(real_path, real_entry, length) == 0 &&
           (!real_path[length] || real_path[length] == '/');
}

static bool is_at_risk(const char *path, const char *folder) {
    static const char *const entries[] = {TAP_REPORT_JSON, TAP_REPORT_PAGE, TAP_FIX_FILE,
                                          TAP_REPORT_REPRODUCER};
    for (size_t i = 0; i < TAP_COUNT_OF(entries); i++) {
        if (lies_at(path, folder, entries[i])) {
            return true;
        }
    }
    const char *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    return fnmatch(TAP_FIX_VALUES, name, 0) == 0 && lies_at(path, folder, name);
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
    if (!lies_at(place->overrides, place->folder, TAP_FIX_FILE)) {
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

// Consumes `text`.
static tap_status write_text(const site *s, const char *name, char *text) {
    tap_status status = tap_folder_write(s->folder, name, text, strlen(text));
    free(text);
    return status;
}

static tap_status write_files(site *s, const tap_report *report) {
    char *text = NULL;
    for (size_t i = 0; i < report->reproducer_count; i++) {
        const tap_file *file = &report->reproducer[i];
        const char *name = tap_arena_format(&s->arena, TAP_REPORT_REPRODUCER "/%s", file->name);
        TAP_CHECK_ALLOC(name);
        TAP_TRY(tap_folder_write(s->folder, name, file->bytes, file->size));
    }
    if (tap_has_fix_file(report)) {
        const tap_fix *fix = report->fix;
        TAP_TRY(tap_folder_write_overrides(s->folder, fix->overrides, fix->override_count));
    }
    TAP_TRY(tap_report_html(report, &text));
    TAP_TRY(write_text(s, TAP_REPORT_PAGE, text));
    TAP_TRY(tap_report_json(report, s->place->folder, &text));
    return write_text(s, TAP_REPORT_JSON, text);
}

// A fix that was given, and that left nothing to fix, is an input rather than a leftover.
static bool keeps_old_fix(const site *s, const tap_report *report) {
    return !tap_has_fix_file(report) &&
           lies_at(s->place->overrides, s->place->folder, TAP_FIX_FILE);
}

// debug.json goes first and comes back last, so an interruption leaves nothing that looks whole.
static tap_status supersede_older(const site *s, const tap_report *report) {
    static const char data[] = TAP_REPORT_REPRODUCER "/" TAP_REPRODUCER_DATA;
    TAP_TRY(tap_folder_supersede(s->folder, NULL, TAP_REPORT_JSON));
    TAP_TRY(tap_folder_supersede(s->folder, NULL, TAP_REPORT_PAGE));
    if (!keeps_old_fix(s, report)) {
        TAP_TRY(tap_folder_supersede(s->folder, NULL, TAP_FIX_FILE));
        TAP_TRY(tap_folder_supersede(s->folder, NULL, TAP_FIX_VALUES));
    }
    TAP_TRY(tap_folder_supersede(s->folder, TAP_REPORT_REPRODUCER, TAP_REPRODUCER_MODEL));
    TAP_TRY(tap_folder_supersede(s->folder, TAP_REPORT_REPRODUCER, TAP_REPRODUCER_README));
    return tap_folder_supersede(s->folder, data, "*put_[0-9]*.pb");
}

static tap_status save(site *s, const tap_report *report) {
    TAP_TRY(check_place(s->place));
    const char *json = tap_arena_format(&s->arena, "%s/" TAP_REPORT_JSON, s->place->folder);
    TAP_CHECK_ALLOC(json);
    TAP_TRY(tap_folder_create(s->place->folder, &s->folder));
    TAP_TRY(write_files(s, report));
    // Without an older report, whatever has one of our names is the user's.
    TAP_TRY(access(json, F_OK) == 0 ? supersede_older(s, report) : NULL);
    return tap_folder_commit(s->folder);
}

tap_status tap_report_save(const tap_report *report, const tap_report_place *place) {
    tap_report_place own;
    TAP_TRY(TAP_READ_SIZED(tap_report_place, place, &own));
    site s = {&own};
    tap_status status = save(&s, report);
    tap_folder_free(s.folder);
    tap_arena_release(&s.arena);
    return status;
}
