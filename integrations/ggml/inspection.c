#include "inspection.h"

#include <stdio.h>

#include "base/limits.h"
#include "os/file.h"

// A graph saved as a case, which the tensortap program can take up.
typedef struct saved {
    char folder[TAP_MAX_PATH - 32];
    char model[TAP_MAX_PATH];
} saved;

struct inspection {
    tap_options options; // without the dump's observer
    tap_override_file *fixes;
    tap_override *overrides;
    tap_dump *dump;
    saved dumped;
    saved debugged; // its folder is empty unless the debugger has yet to run
};

// A fix found in one graph serves every other that has the same nodes.
static tap_status choose_overrides(inspection *i, const char *path, const graph_builder *d,
                                   tap_options *options) {
    TAP_TRY(tap_override_file_load(path, &i->fixes));
    options->overrides = i->overrides = calloc(i->fixes->count + 1, sizeof *i->overrides);
    if (!i->overrides) {
        return tap_out_of_memory();
    }
    for (size_t k = 0; k < i->fixes->count; k++) {
        const tap_override *next = &i->fixes->overrides[k];
        if (builder_has(d, next->name) && (!next->tensor || builder_has(d, next->tensor))) {
            i->overrides[options->override_count++] = *next;
        }
    }
    LOG(INFO, "%zu of the %zu override(s) in '%s' apply to this graph", options->override_count,
        i->fixes->count, path);
    return NULL;
}

// Takes the first number that is free, so nothing mixes with what an earlier run left.
static tap_status save_graph(const char *parent, const tap_builder *builder, saved *place) {
    size_t number = 0;
    do {
        const int length =
            snprintf(place->folder, sizeof place->folder, "%s/graph_%zu", parent, ++number);
        if ((size_t)length >= sizeof place->folder) {
            return tap_fail(TAP_INVALID, "the folder '%.60s...' has too long a path", parent);
        }
    } while (tap_file_exists(place->folder));
    snprintf(place->model, sizeof place->model, "%s/model.onnx", place->folder);
    tap_folder *folder = NULL;
    TAP_TRY(tap_folder_create(place->folder, &folder));
    tap_status status = tap_builder_save(builder, place->model);
    tap_folder_free(folder);
    return status;
}

static tap_status start_dump(inspection *i, tap_options *options) {
    char path[TAP_MAX_PATH];
    snprintf(path, sizeof path, "%s/dump", i->dumped.folder);
    TAP_TRY(tap_dump_create(path, &i->dump));
    if (host_setting("TENSORTAP_DUMP_FILTER")) {
        tap_dump_set_filter(i->dump, host_setting("TENSORTAP_DUMP_FILTER"));
    }
    options->observer = tap_dump_observer(i->dump);
    LOG(WARN, "dumping a graph to '%s'", path);
    return NULL;
}

tap_status inspection_create(const graph_builder *d, const tap_builder *builder,
                             tap_options *options, inspection **made) {
    inspection *i = *made = calloc(1, sizeof *i);
    if (!i) {
        return tap_out_of_memory();
    }
    const char *overrides = host_setting("TENSORTAP_OVERRIDES");
    const char *debug = host_setting("TENSORTAP_DEBUG");
    const char *dump = host_setting("TENSORTAP_DUMP");
    TAP_TRY(overrides ? choose_overrides(i, overrides, d, options) : NULL);
    i->options = *options;
    TAP_TRY(debug ? save_graph(debug, builder, &i->debugged) : NULL);
    TAP_TRY(dump ? save_graph(dump, builder, &i->dumped) : NULL);
    return dump ? start_dump(i, options) : NULL;
}

void inspection_free(inspection *i) {
    if (i) {
        tap_dump_free(i->dump);
        tap_override_file_free(i->fixes);
        free(i->overrides);
        free(i);
    }
}

static tap_status save_inputs(const char *path, const tap_feed *feeds, size_t count) {
    tap_folder *folder = NULL;
    TAP_TRY(tap_folder_create(path, &folder));
    tap_status status = NULL;
    for (size_t k = 0; k < count && !status; k++) {
        char file[64];
        snprintf(file, sizeof file, "test_data_set_0/input_%zu.pb", k);
        status = tap_folder_write_pb(folder, file, feeds[k].name, feeds[k].tensor);
    }
    status = status ? status : tap_folder_commit(folder);
    tap_folder_free(folder);
    return status;
}

static void log_finding(void *user, const char *label, const char *text) {
    (void)user;
    LOG(WARN, "%s: %s", label, text);
}

static tap_status debug_case(const inspection *i, const tap_model *model, tap_samples *samples) {
    char folder[TAP_MAX_PATH];
    snprintf(folder, sizeof folder, "%s/report", i->debugged.folder);
    tap_report *report = NULL;
    TAP_TRY(tap_debug(model, &i->options, samples, NULL, &report));
    tap_status status =
        tap_report_save(report, &(tap_report_place){sizeof(tap_report_place), folder});
    status = status ? status : tap_report_describe(report, folder, log_finding, NULL);
    tap_report_free(report);
    return status;
}

static tap_status debug(const inspection *i, const tap_feed *feeds, size_t count) {
    const char *folder = i->debugged.folder;
    LOG(WARN, "debugging the graph in '%s'", folder);
    TAP_TRY(save_inputs(folder, feeds, count));
    tap_model *model = NULL;
    TAP_TRY(tap_model_load(i->debugged.model, &model));
    const tap_sample_source source = {sizeof source, &folder, count ? 1 : 0};
    tap_samples *samples = NULL;
    tap_status status = tap_samples_create(model, &source, &samples);
    status = status ? status : debug_case(i, model, samples);
    tap_samples_free(samples);
    tap_model_free(model);
    return status;
}

// The debugger goes first, since the run changes the cache, and may crash.
tap_status inspection_before_run(inspection *i, const tap_feed *feeds, size_t count) {
    tap_status status = *i->debugged.folder ? debug(i, feeds, count) : NULL;
    *i->debugged.folder = '\0';
    return status;
}

tap_status inspection_after_run(inspection *i) {
    return i->dump ? tap_dump_end_run(i->dump) : NULL;
}

tap_status inspection_commit(inspection *i, tap_session *session) {
    return i->dump ? tap_dump_commit(i->dump, i->dumped.model, tap_session_describe(session))
                   : NULL;
}
