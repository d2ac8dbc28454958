// Tells what kind of dump a folder holds, and lists its executions.

#ifndef TAP_IO_DUMP_FOLDER_H
#define TAP_IO_DUMP_FOLDER_H

#include "base/arena.h"
#include "os/mapping.h"

enum { TAP_DUMP_VERSION = 1 };

typedef enum tap_dump_kind { TAP_DUMP_OURS, TAP_DUMP_MNN, TAP_DUMP_NET_RUN } tap_dump_kind;

typedef struct tap_execution {
    const char *path; // of a manifest, or of a Result_N folder
    size_t number;    // that of the sample that it ran
} tap_execution;

typedef struct tap_dump_folder {
    const char *path;
    tap_dump_kind kind;
    tap_execution *executions; // at least one, in order
    size_t count;
    // Only ours tell the rest.
    const char *model_hash;
    bool is_of_compiled_file; // whose hash that is
    const char *filter;       // or NULL
    tap_session_info target;
} tap_dump_folder;

// Refuses a dump of ours that is incomplete or of a newer format.
TAP_MUST_USE tap_status tap_open_dump_folder(const char *path, tap_arena *arena,
                                             tap_dump_folder *dump);

// As in dump.json.
tap_text tap_model_hash(tap_bytes model_file);

#endif
