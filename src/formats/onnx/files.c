#include "formats/onnx/files.h"

#include <stdlib.h>
#include <string.h>

#include "base/limits.h"
#include "base/numbers.h"
#include "base/path.h"
#include "os/file.h"
#include "os/transaction.h"

static tap_status map(tap_onnx_files *files, const char *path, tap_bytes **mapping) {
    *mapping = TAP_NEW(&files->arena, tap_bytes, 1);
    tap_mapped_file file = {tap_absolute_path(&files->arena, path)};
    TAP_CHECK_ALLOC(*mapping && file.path);
    TAP_TRY(tap_arena_keep(&files->arena, &path));
    TAP_TRY(tap_file_set_add(&files->opened, &files->arena, path));
    TAP_APPEND(&files->arena, files->mappings, files->count, *mapping);
    TAP_TRY(tap_map_lasting_file(path, *mapping, &file.stamp));
    if (file.stamp.size) {
        TAP_APPEND(&files->arena, files->mapped, files->mapped_count, file);
    }
    return NULL;
}

tap_status tap_onnx_files_open(tap_onnx_files *files, const char *path) {
    files->folder = tap_path_beside(&files->arena, path, "");
    files->path = tap_absolute_path(&files->arena, path);
    TAP_CHECK_ALLOC(files->folder && files->path);
    tap_bytes *mapping = NULL;
    TAP_TRY(map(files, path, &mapping));
    files->contents.file = *mapping;
    return NULL;
}

tap_status tap_onnx_files_copy(tap_onnx_files *files, tap_bytes file) {
    tap_bytes *mapping = TAP_NEW(&files->arena, tap_bytes, 1);
    TAP_CHECK_ALLOC(mapping);
    TAP_APPEND(&files->arena, files->mappings, files->count, mapping);
    void *copy = NULL;
    TAP_TRY(tap_map_memory(file.size, &copy, mapping));
    if (file.size) {
        memcpy(copy, file.data, file.size);
    }
    files->contents.file = *mapping;
    return NULL;
}

tap_status tap_onnx_files_borrow(tap_onnx_files *files, const tap_onnx_contents *contents) {
    files->contents = *contents;
    for (size_t i = 0; i < contents->external_count; i++) {
        tap_external_file *file = &contents->external[i];
        TAP_TRY(tap_map_put_name(&files->by_location, &files->arena, file->location, &file->bytes));
    }
    return NULL;
}

static bool climbs(const char *location) {
    for (const char *part = location; *part; part += strspn(part, TAP_SEPARATORS)) {
        const size_t length = strcspn(part, TAP_SEPARATORS);
        if (length == 2 && strncmp(part, "..", 2) == 0) {
            return true;
        }
        part += length;
    }
    return false;
}

// Whether a real path lies under the folder of another.
static bool lies_beside(const char *path, const char *other) {
    return strncmp(path, other, (size_t)tap_folder_length(other)) == 0;
}

// A link may lead to the folder of the file that the model itself is a link to, as in a hub's
// cache.
static bool links_outside(const tap_onnx_files *files, const char *path) {
    char data[TAP_MAX_PATH];
    char model[TAP_MAX_PATH];
    char folder[TAP_MAX_PATH + 1];
    if (!tap_real_path(path, data)) {
        return false; // opening it will fail too, and say why
    }
    if (!tap_real_path(files->path, model) ||
        !tap_real_path(*files->folder ? files->folder : ".", folder)) {
        return true;
    }
    if (*tap_file_name(folder)) {
        memcpy(folder + strlen(folder), "/", sizeof "/");
    }
    return !lies_beside(data, folder) && !lies_beside(data, model);
}

tap_status tap_onnx_files_beside(tap_onnx_files *files, const char *location, tap_bytes *contents) {
    tap_bytes *mapping = tap_map_get_name(&files->by_location, location);
    if (!mapping) {
        TAP_REQUIRE(files->folder,
                    "its data is in the file '%s'; load the model from its own file too", location);
        TAP_REQUIRE(*location && !tap_is_absolute(location) && !climbs(location),
                    "its data is at '%s', outside the model's folder; save the two together",
                    location);
        const char *path = tap_arena_format(&files->arena, "%s%s", files->folder, location);
        TAP_CHECK_ALLOC(path);
        TAP_REQUIRE(!links_outside(files, path),
                    "its data is at '%s', a link that leads outside the model's folder; put the "
                    "file itself there",
                    location);
        TAP_TRY_IN(map(files, path, &mapping), "its data file must be beside the model");
        TAP_TRY(tap_map_put_name(&files->by_location, &files->arena, location, mapping));
        const tap_external_file file = {location, *mapping};
        TAP_APPEND(&files->arena, files->contents.external, files->contents.external_count, file);
    }
    *contents = *mapping;
    return NULL;
}

tap_status tap_onnx_files_spare(const tap_onnx_files *files, const char *path, const char *action) {
    TAP_TRY(tap_check_replaceable(path));
    TAP_REQUIRE(!tap_file_set_find(&files->opened, path),
                "'%s' is the model being %s, or holds its weights; write to another file", path,
                action);
    return NULL;
}

tap_status tap_onnx_files_lease(const tap_onnx_files *files, tap_leases *leases) {
    leases->count = 0;
    tap_status status = NULL;
    for (size_t i = 0; i < files->mapped_count && !status; i++) {
        if (leases->count == TAP_COUNT_OF(leases->at)) {
            tap_end_lease(leases->at[--leases->count]);
        }
        const tap_mapped_file *file = &files->mapped[i];
        status = tap_lease_file(file->path, &file->stamp, &leases->at[leases->count++]);
    }
    return status;
}

void tap_end_leases(const tap_leases *leases) {
    for (size_t i = 0; i < leases->count; i++) {
        tap_end_lease(leases->at[i]);
    }
}

void tap_onnx_files_close(tap_onnx_files *files) {
    for (size_t i = 0; i < files->count; i++) {
        tap_unmap_file(files->mappings[i]);
    }
    tap_arena_release(&files->arena);
    *files = (tap_onnx_files){0};
}
