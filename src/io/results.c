// Writes a run's outputs, as .npy files or as qnn-net-run does.

#include "io/results.h"

#include <ctype.h>
#include <string.h>

#include "base/map.h"
#include "base/numbers.h"
#include "io/folder.h"
#include "io/npy.h"

static const char *const endings[] = {[TAP_RESULTS_NPY] = ".npy",
                                      [TAP_RESULTS_NET_RUN] = ".raw",
                                      [TAP_RESULTS_NET_RUN_NATIVE] = "_native.raw"};

typedef struct writer {
    tap_folder *folder;
    tap_results_format format;
    const char *subfolder; // empty, or ends with a slash
    tap_map uses;          // of each stem
    const char **rivals;   // the names that an earlier run may have given these outputs
    size_t rival_count;
    tap_arena names;
    tap_arena scratch;
} writer;

const char *tap_net_run_prefix(const char *name) {
    return isdigit((unsigned char)*name) ? "_" : "";
}

// No stem has a dash, so a numbered name cannot be another output's.
static tap_status choose_stem(writer *w, const char *output, const char **chosen) {
    const char *prefix = w->format == TAP_RESULTS_NPY ? "" : tap_net_run_prefix(output);
    const char *stem = tap_arena_format(&w->names, "%s%s", prefix, tap_file_stem(output).chars);
    TAP_CHECK_ALLOC(stem);
    size_t *uses = tap_map_get_name(&w->uses, stem);
    if (!uses) {
        uses = TAP_NEW(&w->names, size_t, 1);
        TAP_CHECK_ALLOC(uses);
        TAP_TRY(tap_map_put_name(&w->uses, &w->names, stem, uses));
    }
    *chosen = ++*uses == 1 ? stem : tap_arena_format(&w->names, "%s-%zu", stem, *uses);
    TAP_CHECK_ALLOC(*chosen);
    return NULL;
}

// Both kinds of raw file go, or `compare` could read the older one.
static tap_status note_rivals(writer *w, const char *stem) {
    for (tap_results_format format = 0; format < TAP_COUNT_OF(endings); format++) {
        if ((format == TAP_RESULTS_NPY) == (w->format == TAP_RESULTS_NPY)) {
            const char *name = tap_arena_format(&w->names, "%s%s", stem, endings[format]);
            TAP_CHECK_ALLOC(name);
            TAP_APPEND(&w->names, w->rivals, w->rival_count, name);
        }
    }
    return NULL;
}

static tap_status supersede_older(const writer *w) {
    const tap_strings names = {w->rivals, w->rival_count};
    if (w->format != TAP_RESULTS_NPY) {
        return tap_folder_supersede_names(w->folder, "Result_[0-9]*", names);
    }
    TAP_TRY(tap_folder_supersede_names(w->folder, NULL, names));
    return tap_folder_supersede_names(w->folder, "sample_[0-9]*", names);
}

static tap_status format_tensor(writer *w, const tap_tensor *tensor, tap_bytes *bytes) {
    if (w->format == TAP_RESULTS_NPY) {
        return tap_npy_format(tensor, &w->scratch, bytes);
    }
    const tap_dtype dtype = w->format == TAP_RESULTS_NET_RUN ? TAP_FLOAT32 : tensor->dtype;
    tap_tensor raw = tap_tensor_plain(dtype, &tensor->shape);
    TAP_TRY(tap_tensor_allocate(&raw, &w->scratch));
    *bytes = (tap_bytes){raw.data, tap_tensor_bytes(&raw)};
    return tap_tensor_copy(tensor, &raw);
}

static tap_status write_output(writer *w, const char *output, const tap_tensor *tensor) {
    TAP_REQUIRE(tensor, "there are no outputs to write; run the session first");
    const char *stem = NULL;
    TAP_TRY(choose_stem(w, output, &stem));
    TAP_TRY(note_rivals(w, stem));
    tap_arena_reset(&w->scratch);
    const char *path =
        tap_arena_format(&w->scratch, "%s%s%s", w->subfolder, stem, endings[w->format]);
    TAP_CHECK_ALLOC(path);
    tap_bytes bytes;
    TAP_TRY(format_tensor(w, tensor, &bytes));
    return tap_folder_write(w->folder, path, bytes.data, bytes.size);
}

tap_status tap_folder_write_results(tap_folder *folder, tap_results_format format,
                                    const tap_model *model, const tap_session *session,
                                    size_t sample, size_t sample_count) {
    TAP_REQUIRE((unsigned)format <= TAP_RESULTS_NET_RUN_NATIVE, "there is no format %d",
                (int)format);
    writer w = {folder, format, ""};
    if (format != TAP_RESULTS_NPY || sample_count > 1) {
        const char *kind = format == TAP_RESULTS_NPY ? "sample" : "Result";
        w.subfolder = tap_arena_format(&w.names, "%s_%zu/", kind, sample);
    }
    tap_status status = w.subfolder ? NULL : tap_out_of_memory();
    for (size_t i = 0; !status && i < tap_model_output_count(model); i++) {
        status = write_output(&w, tap_model_output(model, i)->name, tap_session_output(session, i));
    }
    if (!status && sample == 0) {
        status = supersede_older(&w);
    }
    tap_arena_release(&w.scratch);
    tap_arena_release(&w.names);
    return status;
}
