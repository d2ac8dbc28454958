// Writes a report's folder.

#include <stdlib.h>
#include <string.h>

#include "base/arena.h"
#include "base/sized.h"
#include "debug/report/files.h"
#include "debug/report/json.h"
#include "debug/report/page.h"
#include "debug/report/place.h"
#include "io/folder.h"
#include "os/file.h"

typedef struct site {
    const tap_report_place *place;
    tap_arena arena;
    tap_folder *folder;
} site;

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
    TAP_TRY(tap_report_page(report, s->place->folder, &text));
    TAP_TRY(write_text(s, TAP_REPORT_PAGE, text));
    TAP_TRY(tap_report_json(report, s->place->folder, &text));
    return write_text(s, TAP_REPORT_JSON, text);
}

// A fix that was given, and that left nothing to fix, is an input rather than a leftover.
static bool keeps_old_fix(const site *s, const tap_report *report) {
    return !tap_has_fix_file(report) && tap_was_given_own_fix(s->place);
}

// debug.json is removed first and written last, so an interrupted commit never looks like a whole
// report.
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
    TAP_TRY(tap_report_check_place(s->place));
    const char *json = tap_arena_format(&s->arena, "%s/" TAP_REPORT_JSON, s->place->folder);
    TAP_CHECK_ALLOC(json);
    TAP_TRY(tap_folder_create(s->place->folder, &s->folder));
    TAP_TRY(write_files(s, report));
    // Without an older report, a file with one of our names belongs to the user.
    TAP_TRY(tap_file_exists(json) ? supersede_older(s, report) : NULL);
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
