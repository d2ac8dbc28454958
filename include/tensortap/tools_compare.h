// Part of tools.h.

// Dumps made elsewhere ---------------------------------------------------------------------------

// Start from `{.size = sizeof(tap_dump_source)}`.
typedef struct tap_dump_source {
    size_t size;
    const char *path;  // of a dump of ours, one of MNN's, or qnn-net-run's output folder
    const char *other; // a second dump of the same inputs, of any kind; or NULL
    // What the target was fed: sample N for execution N. It is read only if no dump holds its
    // inputs, and may otherwise be NULL.
    const tap_sample_source *inputs;
    bool has_native_files; // qnn-net-run's files hold their own types, even without "_native"
    int threads;           // for the replays; default: one per available core
} tap_dump_source;

// As tap_debug, but with no target to run, so the fix is never verified. Given two dumps, it
// reports on the one that is wrong where they first part; two that agree are healthy. `settings`
// may be NULL, and only its bound and progress callback are used. The model must outlive the
// report.
TAP_MUST_USE tap_status tap_compare_dumps(const tap_model *model, const tap_dump_source *source,
                                          const tap_debug_options *settings, tap_report **report);
