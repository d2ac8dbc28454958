// Reads and writes the JSON form of overrides, which docs/formats.md describes.

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "base/path.h"
#include "io/folder.h"
#include "io/npy.h"
#include "io/tensor_file.h"
#include "io/text.h"

#define FORMAT_NAME "tensortap-overrides"
enum { FORMAT_VERSION = 1 };

static const struct {
    const char *name;
    const char *subject; // the key of the override's `name`
    const char *factor;  // that of its `factor`
} kinds[] = {
    [TAP_ON_CPU] = {"cpu", "node", NULL},
    [TAP_WIDEN] = {"widen", "tensor", "range"},
    [TAP_RESCALE] = {"rescale", "node", "factor"},
};

typedef struct owned_file {
    tap_override_file file;
    tap_arena arena;
} owned_file;

static tap_status read_kind(const json_t *entry, tap_override_kind *kind) {
    const char *name = json_string_value(json_object_get(entry, "kind"));
    for (size_t i = 0; name && i < TAP_COUNT_OF(kinds); i++) {
        if (strcmp(name, kinds[i].name) == 0) {
            *kind = (tap_override_kind)i;
            return NULL;
        }
    }
    return tap_fail(TAP_INVALID, "its \"kind\" must be \"cpu\", \"widen\" or \"rescale\"");
}

// `name` is relative to the folder of the file at `path`.
static tap_status read_values(const char *path, const char *name, tap_arena *arena,
                              const tap_tensor **values) {
    TAP_REQUIRE(!tap_folder_length(name) && tap_has_extension(name, ".npy"),
                "\"values\" must name an .npy file in the same folder, not '%s'", name);
    const char *beside = tap_path_beside(arena, path, name);
    tap_tensor *tensor = TAP_NEW(arena, tap_tensor, 1);
    TAP_CHECK_ALLOC(beside && tensor);
    *values = tensor;
    return tap_read_tensor_file(beside, &(tap_port){name, .shape.rank = -1},
                                &(tap_sample_source){0}, arena, tensor);
}

static tap_status read_override(json_t *entry, const char *path, tap_arena *arena,
                                tap_override *made) {
    TAP_TRY(read_kind(entry, &made->kind));
    const char *kind = NULL;
    const char *values = NULL;
    const char *takes = NULL;
    json_error_t error;
    int failed = 0;
    if (made->kind == TAP_ON_CPU) {
        takes = "\"node\"";
        failed = json_unpack_ex(entry, &error, JSON_STRICT, "{s:s, s:s}", "kind", &kind, "node",
                                &made->name);
    } else if (made->kind == TAP_WIDEN) {
        takes = "\"tensor\", and perhaps \"range\" (a number) or \"values\"";
        failed = json_unpack_ex(entry, &error, JSON_STRICT, "{s:s, s:s, s?F, s?s}", "kind", &kind,
                                "tensor", &made->name, "range", &made->factor, "values", &values);
    } else {
        takes = "\"node\", \"tensor\" and \"factor\" (a number)";
        failed =
            json_unpack_ex(entry, &error, JSON_STRICT, "{s:s, s:s, s:s, s:F}", "kind", &kind,
                           "node", &made->name, "tensor", &made->tensor, "factor", &made->factor);
    }
    TAP_REQUIRE(!failed, "%s; kind \"%s\" takes %s", error.text, kinds[made->kind].name, takes);
    TAP_TRY(tap_arena_keep(arena, &made->name));
    TAP_TRY(tap_arena_keep(arena, &made->tensor));
    return values ? read_values(path, values, arena, &made->values) : NULL;
}

// A newer file may have keys that this version lacks, so its version is the thing to report.
static tap_status check_version(const json_t *root) {
    const char *format = json_string_value(json_object_get(root, "format"));
    TAP_REQUIRE(format && strcmp(format, FORMAT_NAME) == 0,
                "it is not a file of overrides, which has \"format\": \"" FORMAT_NAME "\"");
    const double version = json_number_value(json_object_get(root, "version"));
    if (version > FORMAT_VERSION) {
        return tap_fail(TAP_UNSUPPORTED,
                        "it has version %g, and this tensortap reads up to %d; use a newer one",
                        version, FORMAT_VERSION);
    }
    TAP_REQUIRE(version == FORMAT_VERSION, "its \"version\" must be the number %d", FORMAT_VERSION);
    return NULL;
}

static tap_status read_document(json_t *root, const char *path, owned_file *made) {
    TAP_TRY(check_version(root));
    json_error_t error;
    const int failed = json_unpack_ex(root, &error, JSON_STRICT | JSON_VALIDATE_ONLY,
                                      "{s:s, s:F, s:o}", "format", "version", "overrides");
    TAP_REQUIRE(!failed, "%s; the keys are \"format\", \"version\" and \"overrides\"", error.text);
    const json_t *entries = json_object_get(root, "overrides");
    TAP_REQUIRE(json_is_array(entries), "\"overrides\" must be a list, in [ and ]");
    const size_t count = json_array_size(entries);
    tap_override *overrides = TAP_NEW(&made->arena, tap_override, count);
    TAP_CHECK_ALLOC(overrides);
    for (size_t i = 0; i < count; i++) {
        TAP_TRY_IN(read_override(json_array_get(entries, i), path, &made->arena, &overrides[i]),
                   "override %zu", i + 1);
    }
    made->file = (tap_override_file){overrides, count};
    return NULL;
}

static tap_status load(const char *path, owned_file *made) {
    json_t *root = NULL;
    TAP_TRY(tap_read_json(path, &root));
    tap_status status = read_document(root, path, made);
    json_decref(root);
    return status ? tap_annotate(status, "'%s'", path) : NULL;
}

tap_status tap_override_file_load(const char *path, tap_override_file **file) {
    owned_file *made = calloc(1, sizeof *made);
    TAP_CHECK_ALLOC(made);
    tap_status status = load(path, made);
    if (status) {
        tap_override_file_free(&made->file);
        return status;
    }
    *file = &made->file;
    return NULL;
}

void tap_override_file_free(tap_override_file *file) {
    if (file) {
        tap_arena_release(&((owned_file *)file)->arena);
        free(file);
    }
}

static tap_status set_string(json_t *entry, const char *key, const char *text) {
    TAP_REQUIRE(json_object_set_new(entry, key, json_string(text)) == 0,
                "JSON cannot hold the name '%s', which is not UTF-8; rename it in the model", text);
    return NULL;
}

static tap_status write_override(tap_folder *folder, const tap_override *override, size_t index,
                                 tap_arena *arena, json_t *entry) {
    TAP_REQUIRE((size_t) override->kind < TAP_COUNT_OF(kinds) && override->name,
                "override %zu needs a kind and a name", index + 1);
    TAP_TRY(set_string(entry, "kind", kinds[override->kind].name));
    TAP_TRY(set_string(entry, kinds[override->kind].subject, override->name));
    if (override->kind == TAP_RESCALE && override->tensor) {
        TAP_TRY(set_string(entry, "tensor", override->tensor));
    }
    const char *factor = kinds[override->kind].factor;
    if (factor && override->factor != 0) {
        TAP_REQUIRE(json_object_set_new(entry, factor, json_real(override->factor)) == 0,
                    "the factor of override %zu must be finite", index + 1);
    }
    if (override->kind != TAP_WIDEN || !override->values) {
        return NULL;
    }
    const char *name =
        tap_arena_format(arena, "fix_%zu_%s.npy", index + 1, tap_file_stem(override->name).chars);
    TAP_CHECK_ALLOC(name);
    tap_bytes data;
    TAP_TRY(tap_npy_format(override->values, arena, &data));
    TAP_TRY(tap_folder_write(folder, name, data.data, data.size));
    return set_string(entry, "values", name);
}

static tap_status write_document(tap_folder *folder, const tap_override *overrides, size_t count,
                                 tap_arena *arena, json_t *root) {
    json_t *entries = json_object_get(root, "overrides");
    for (size_t i = 0; i < count; i++) {
        TAP_CHECK_ALLOC(json_array_append_new(entries, json_object()) == 0);
        TAP_TRY(write_override(folder, &overrides[i], i, arena, json_array_get(entries, i)));
    }
    const size_t size = json_dumpb(root, NULL, 0, JSON_INDENT(2));
    char *text = TAP_NEW(arena, char, size + 1);
    TAP_CHECK_ALLOC(text && size && json_dumpb(root, text, size, JSON_INDENT(2)) == size);
    text[size] = '\n';
    return tap_folder_write(folder, TAP_FIX_FILE, text, size + 1);
}

tap_status tap_folder_write_overrides(tap_folder *folder, const tap_override *overrides,
                                      size_t count) {
    json_t *root = json_pack("{s:s, s:i, s:[]}", "format", FORMAT_NAME, "version", FORMAT_VERSION,
                             "overrides");
    TAP_CHECK_ALLOC(root);
    tap_arena arena = {0};
    tap_status status = write_document(folder, overrides, count, &arena, root);
    tap_arena_release(&arena);
    json_decref(root);
    return status;
}
