// Part of tools.h.

// Showing and saving reports ---------------------------------------------------------------------

// In the first two calls, `folder` is where the report has been saved, or NULL.

// Receives one finding, such as "Culprit" and a sentence. Names in it are as the model has them.
typedef void tap_line_visitor(void *user, const char *label, const char *text);

// Puts a report into a few plain lines, the verdict first.
TAP_MUST_USE tap_status tap_report_describe(const tap_report *report, const char *folder,
                                            tap_line_visitor *visit, void *user);
// The whole report as a JSON document, which the caller passes to free().
TAP_MUST_USE tap_status tap_report_json(const tap_report *report, const char *folder, char **text);

// Where a report goes, and what it was made from.
typedef struct tap_report_place {
    const char *folder;
    const char *const *inputs; // models and dumps, and any items of a tap_sample_source
    size_t input_count;
    const char *input_list; // or NULL
    const char *overrides;  // or NULL; a new fix, which includes them, may take this file's place
} tap_report_place;

// Refuses a folder in which saving a report could replace or delete one of its inputs.
TAP_MUST_USE tap_status tap_report_check_place(const tap_report_place *place);
// After that check, writes debug.json, report.html, fix.json if there is a fix, and reproducer/ if
// there is one. They appear together or not at all, and nothing of an older report remains.
TAP_MUST_USE tap_status tap_report_save(const tap_report *report, const tap_report_place *place);
