// Writes a run's outputs, as .npy files or as qnn-net-run does.

#include "io/results.h"

#include <ctype.h>
#include <string.h>

#include "base/map.h"
#include "io/folder.h"
#include "io/npy.h"

typedef struct writer {
    tap_folder *folder;
    tap_results_format format;
    const char *subfolder; // empty, or ends with a slash
    bool supersedes;
    tap_map uses; // of each stem
    tap_arena names;
    tap_arena scratch;
} writer;

const char *tap_net_run_prefix(const char *name) {
    return isdigit((unsigned char)*name) ? "_" : "";
}

// No stem has a dash, so a numbered name cannot be another output's.
static tap_status choose_name(writer *w, const char *output, const char **name) {
    static const char *const endings[] = {[TAP_RESULTS_NPY] = ".npy",
                                          [TAP_RESULTS_NET_RUN] = ".raw",
                                          [TAP_RESULTS_NET_RUN_NATIVE] = "_native.raw"};
    const char *prefix = w->format == TAP_RESULTS_NPY ? "" : tap_net_run_prefix(output);
    const char *stem = tap_arena_format(&w->names, "%s%s", prefix, tap_file_stem(output).chars);
    TAP_CHECK_ALLOC(stem);
    size_t *uses = tap_map_get_name(&w->uses, stem);
    if (!uses) {
        uses = TAP_NEW(&w->names, size_t, 1);
        TAP_CHECK_ALLOC(uses);
        TAP_TRY(tap_map_put_name(&w->uses, &w->names, stem, uses));
    }
    *name = ++*uses == 1 ? tap_arena_format(&w->names, "%s%s", stem, endings[w->format])
                         : tap_arena_format(&w->names, "%s-%zu%s", stem, *uses, endings[w->format]);
    TAP_CHECK_ALLOC(*name);
    return NULL;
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
    const char *name = NULL;
    TAP_TRY(choose_name(w, output, &name));
    if (w->supersedes) {
        const char *older = w->format == TAP_RESULTS_NPY ? "sample_[0-9]*" : "Result_[0-9]*";
        TAP_TRY(tap_folder_supersede(w->folder, older, name));
    }
    tap_arena_reset(&w->scratch);
    const char *path = tap_arena_format(&w->scratch, "%s%s", w->subfolder, name);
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
    writer w = {folder, format, "", .supersedes = sample == 0};
    if (format != TAP_RESULTS_NPY || sample_count > 1) {
        const char *kind = format == TAP_RESULTS_NPY ? "sample" : "Result";
        w.subfolder = tap_arena_format(&w.names, "%s_%zu/", kind, sample);
    }
    tap_status status = w.subfolder ? NULL : tap_out_of_memory();
    for (size_t i = 0; !status && i < tap_model_output_count(model); i++) {
        status = write_output(&w, tap_model_output(model, i)->name, tap_session_output(session, i));
    }
    tap_arena_release(&w.scratch);
    tap_arena_release(&w.names);
    return status;
}
