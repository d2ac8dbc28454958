// Lists the samples that the source's items give: files, folders of files, or a case.

#include <string.h>

#include "base/model_file.h"
#include "base/path.h"
#include "io/case.h"
#include "io/samples/set.h"
#include "io/tensor_file.h"
#include "os/file.h"

static tap_status list_case(tap_samples *s, const char *folder) {
    TAP_REQUIRE(s->source.item_count == 1, "the case '%s' brings all the inputs; give no others",
                folder);
    TAP_TRY(tap_case_data_sets(folder, &s->arena, &s->data_sets, &s->count));
    for (size_t set = 0; set < s->count; set++) {
        const char **paths = NULL;
        size_t count = 0;
        TAP_TRY(tap_list_folder(s->data_sets[set], "*.pb", &s->arena, &paths, &count));
        for (size_t i = 0; i < count; i++) {
            TAP_TRY(tap_file_set_add(&s->files, &s->arena, paths[i]));
        }
    }
    return NULL;
}

// One item, with its files if it is a folder.
typedef struct item {
    tap_named_path given;
    const char **files;
    size_t file_count;
} item;

// Other files, such as a list of labels or what a file manager leaves, are passed over.
static tap_status list_files(tap_samples *s, item *it, bool *is_case) {
    const char *folder = it->given.path;
    const char **paths = NULL;
    size_t count = 0;
    TAP_TRY(tap_list_folder(folder, "*", &s->arena, &paths, &count));
    for (size_t i = 0; i < count; i++) {
        const char *name = tap_file_name(paths[i]);
        *is_case |=
            !it->given.name && strncmp(name, "test_data_set_", strlen("test_data_set_")) == 0;
        if (*name != '.' && tap_is_tensor_file(name) && !tap_is_folder(paths[i])) {
            TAP_APPEND(&s->arena, it->files, it->file_count, paths[i]);
        }
    }
    char model[TAP_MAX_PATH];
    tap_find_model_file(folder, model);
    *is_case |= !it->given.name && tap_file_exists(model);
    TAP_REQUIRE(*is_case || it->file_count,
                "'%s' has no test_data_set_N folder, and no .png, .jpg, .npy, .npz, .pb or .raw "
                "file; give a folder that has",
                folder);
    return NULL;
}

static tap_status read_item(tap_samples *s, const char *text, item *it, bool *is_case) {
    const char *equals = strchr(text, '=');
    it->given.path = text;
    if (equals && !tap_file_exists(text)) {
        it->given = (tap_named_path){tap_arena_string(&s->arena, text, (size_t)(equals - text)),
                                     equals + 1};
        TAP_CHECK_ALLOC(it->given.name);
    }
    return tap_is_folder(it->given.path) ? list_files(s, it, is_case) : NULL;
}

tap_status tap_list_items(tap_samples *s) {
    const size_t width = s->source.item_count;
    item *items = TAP_NEW(&s->arena, item, width);
    TAP_CHECK_ALLOC(items);
    const item *first = NULL;
    for (item *it = items; it < items + width; it++) {
        bool is_case = false;
        TAP_TRY(read_item(s, s->source.items[it - items], it, &is_case));
        if (is_case) {
            return list_case(s, it->given.path);
        }
        first = first || !it->file_count ? first : it;
        TAP_REQUIRE(!it->file_count || it->file_count == first->file_count,
                    "'%s' has %zu files and '%s' has %zu; give each input one for every sample",
                    first->given.path, first->file_count, it->given.path, it->file_count);
    }
    s->parts = 1;
    s->count = first ? first->file_count : 1;
    s->folder_item = first ? (size_t)(first - items) : SIZE_MAX;
    for (size_t n = 0; n < s->count; n++) {
        const tap_list_line line = {n + 1, TAP_NEW(&s->arena, tap_named_path, width), width};
        TAP_CHECK_ALLOC(line.entries);
        for (size_t i = 0; i < width; i++) {
            line.entries[i] = (tap_named_path){
                items[i].given.name, items[i].file_count ? items[i].files[n] : items[i].given.path};
        }
        TAP_APPEND(&s->arena, s->lines, s->line_count, line);
    }
    return NULL;
}
