#include "io/case.h"

#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/limits.h"
#include "io/ports.h"
#include "io/tensor_file.h"
#include "io/text.h"
#include "os/file.h"

tap_status tap_case_data_sets(const char *folder, tap_arena *arena, const char ***paths,
                              size_t *count) {
    TAP_TRY(tap_list_folder(folder, "test_data_set_*[0-9]", arena, paths, count));
    TAP_REQUIRE(*count, "'%s' has no test_data_set_N folder; add one, or give the inputs with -i",
                folder);
    return NULL;
}

// A file "input_K.pb" or "output_K.pb", whose K is its position.
typedef struct numbered {
    const char *path;
    size_t position;
    const char *name;
    tap_tensor tensor;
} numbered;

static tap_status read_numbered(const char *data_set, const char *pattern, tap_arena *arena,
                                numbered **files, size_t *count) {
    const char **paths = NULL;
    TAP_TRY(tap_list_folder(data_set, pattern, arena, &paths, count));
    *files = TAP_NEW(arena, numbered, *count);
    TAP_CHECK_ALLOC(*files);
    for (size_t i = 0; i < *count; i++) {
        numbered *file = &(*files)[i];
        file->path = paths[i];
        file->position = strtoull(strrchr(paths[i], '_') + 1, NULL, 10);
        TAP_TRY(tap_read_pb(paths[i], arena, &file->name, &file->tensor));
    }
    return NULL;
}

static tap_status read_inputs(const tap_model *model, const char *data_set, tap_arena *arena,
                              tap_sample *sample) {
    numbered *files = NULL;
    TAP_TRY(read_numbered(data_set, "input_*[0-9].pb", arena, &files, &sample->feed_count));
    tap_feed *feeds = TAP_NEW(arena, tap_feed, sample->feed_count);
    TAP_CHECK_ALLOC(feeds);
    for (size_t i = 0; i < sample->feed_count; i++) {
        size_t index = 0;
        TAP_TRY_IN(*files[i].name ? tap_model_find_input(model, files[i].name, &index)
                                  : tap_input_at_position(model, files[i].position, &index),
                   "'%s'", files[i].path);
        feeds[i] = (tap_feed){tap_model_input(model, index)->name, &files[i].tensor};
    }
    sample->feeds = feeds;
    return NULL;
}

static size_t find_output(const tap_model *model, const numbered *file) {
    const tap_port *own = tap_model_output(model, file->position);
    if (!*file->name || (own && strcmp(own->name, file->name) == 0)) {
        return file->position;
    }
    size_t index = 0;
    while (tap_model_output(model, index) &&
           strcmp(tap_model_output(model, index)->name, file->name) != 0) {
        index++;
    }
    return index;
}

tap_status tap_case_read(const tap_model *model, const char *data_set, tap_arena *arena,
                         tap_sample *sample) {
    TAP_TRY(read_inputs(model, data_set, arena, sample));
    numbered *files = NULL;
    size_t count = 0;
    TAP_TRY(read_numbered(data_set, "output_*[0-9].pb", arena, &files, &count));
    const tap_tensor **expected = TAP_NEW(arena, const tap_tensor *, tap_model_output_count(model));
    TAP_CHECK_ALLOC(expected);
    for (size_t i = 0; i < count; i++) {
        const size_t index = find_output(model, &files[i]);
        TAP_REQUIRE(index < tap_model_output_count(model),
                    "'%s' (tensor '%s') matches no output of the model", files[i].path,
                    files[i].name);
        expected[index] = &files[i].tensor;
    }
    sample->expected = expected;
    return NULL;
}

static tap_status read_bound(const json_t *root, const char *key, const char *path, double *bound) {
    const json_t *value = json_object_get(root, key);
    TAP_REQUIRE(json_is_object(root) &&
                    (!value || (json_is_number(value) && json_number_value(value) >= 0)),
                "'%s' must be an object whose \"%s\" is a number of at least 0", path, key);
    *bound = value ? json_number_value(value) : *bound;
    return NULL;
}

tap_status tap_case_tolerance(const char *folder, tap_tolerance *tolerance) {
    *tolerance = (tap_tolerance){.rtol = 1e-3, .atol = 1e-7};
    char path[TAP_MAX_PATH];
    snprintf(path, sizeof path, "%s/data.json", folder);
    if (!tap_file_exists(path)) {
        return NULL;
    }
    json_t *root = NULL;
    TAP_TRY(tap_read_json(path, &root));
    tap_status status = read_bound(root, "rtol", path, &tolerance->rtol);
    status = status ? status : read_bound(root, "atol", path, &tolerance->atol);
    json_decref(root);
    return status;
}
