#include "io/dump_folder.h"

#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "base/path.h"
#include "io/manifest.h"
#include "io/text.h"
#include "os/file.h"

tap_text tap_model_hash(tap_bytes model_file) {
    tap_text hash;
    snprintf(hash.chars, sizeof hash.chars, "crc32:%08lx",
             crc32_z(0, model_file.data, model_file.size));
    return hash;
}

static tap_status list_executions(const char *pattern, tap_arena *arena, tap_dump_folder *dump) {
    const char **paths = NULL;
    TAP_TRY(tap_list_folder(dump->path, pattern, arena, &paths, &dump->count));
    dump->executions = TAP_NEW(arena, tap_execution, dump->count);
    TAP_CHECK_ALLOC(dump->executions);
    for (size_t i = 0; i < dump->count; i++) {
        const char *digits = strchr(tap_file_name(paths[i]), '_') + 1;
        dump->executions[i] = (tap_execution){paths[i], strtoull(digits, NULL, 10)};
    }
    return NULL;
}

// `text` becomes NULL if the member is not a string.
static tap_status keep_text(const json_t *object, const char *key, tap_arena *arena,
                            const char **text) {
    *text = json_string_value(json_object_get(object, key));
    return tap_arena_keep(arena, text);
}

static tap_dtype dtype_at(const json_t *object, const char *key) {
    const char *name = json_string_value(json_object_get(object, key));
    return name ? tap_dtype_named(name) : TAP_DTYPE_NONE;
}

static tap_status read_target(const json_t *object, tap_arena *arena, tap_session_info *target) {
    TAP_TRY(keep_text(object, "backend", arena, &target->backend));
    TAP_TRY(keep_text(object, "isa", arena, &target->isa));
    TAP_TRY(keep_text(object, "soc", arena, &target->soc));
    target->precision = dtype_at(object, "precision");
    target->weights = dtype_at(object, "weights");
    target->threads = (int)json_integer_value(json_object_get(object, "threads"));
    target->fuses = json_is_true(json_object_get(object, "fusion"));
    const bool knows_weights =
        !target->weights || target->weights == TAP_INT8 || target->weights == TAP_INT4;
    TAP_REQUIRE(target->backend && target->isa && target->precision && knows_weights,
                "its target is damaged; copy the dump again");
    return NULL;
}

static tap_status read_members(const json_t *root, tap_arena *arena, tap_dump_folder *dump) {
    const json_int_t version = json_integer_value(json_object_get(root, "format_version"));
    if (version > TAP_DUMP_VERSION) {
        return tap_fail(TAP_UNSUPPORTED,
                        "its format version is %lld, and this tensortap reads up to %d; upgrade it",
                        version, TAP_DUMP_VERSION);
    }
    TAP_TRY(keep_text(root, "model_hash", arena, &dump->model_hash));
    TAP_TRY(keep_text(root, "filter", arena, &dump->filter));
    TAP_REQUIRE(version > 0 && dump->model_hash,
                "it lacks a format_version or a model_hash; copy the dump again");
    dump->is_of_compiled_file = json_is_true(json_object_get(root, "compiled"));
    TAP_REQUIRE(dump->count || !dump->filter,
                "no tensor matched the filter '%s'; dump again without it", dump->filter);
    const json_int_t count = json_integer_value(json_object_get(root, "executions"));
    TAP_REQUIRE(dump->count && count == (json_int_t)dump->count,
                "it tells of %lld executions, but there are manifests for %zu; the dump is "
                "incomplete, so copy it again",
                count, dump->count);
    return read_target(json_object_get(root, "target"), arena, &dump->target);
}

static tap_status read_description(const char *path, tap_arena *arena, tap_dump_folder *dump) {
    json_t *root = NULL;
    TAP_TRY_IN(tap_read_json(path, &root), "the dump is damaged, so copy it again");
    tap_status status = read_members(root, arena, dump);
    json_decref(root);
    TAP_TRY_IN(status, "'%s'", path);
    return NULL;
}

static tap_status check_is_mnn(const tap_dump_folder *dump, tap_arena *arena) {
    tap_manifest first;
    TAP_TRY(tap_read_manifest(dump->executions[0].path, arena, &first));
    TAP_REQUIRE(!first.is_ours,
                "'%s' has no dump.json, so it is incomplete; let the run finish, and copy the "
                "whole folder",
                dump->path);
    return NULL;
}

tap_status tap_open_dump_folder(const char *path, tap_arena *arena, tap_dump_folder *dump) {
    *dump = (tap_dump_folder){path, TAP_DUMP_OURS};
    const char *description = tap_arena_format(arena, "%s/dump.json", path);
    TAP_CHECK_ALLOC(description);
    TAP_TRY(list_executions("manifest_[0-9]*[0-9].tsv", arena, dump));
    if (tap_file_exists(description)) {
        return read_description(description, arena, dump);
    }
    if (dump->count) {
        dump->kind = TAP_DUMP_MNN;
        return check_is_mnn(dump, arena);
    }
    dump->kind = TAP_DUMP_NET_RUN;
    TAP_TRY(list_executions("Result_*[0-9]", arena, dump));
    TAP_REQUIRE(dump->count,
                "'%s' is not a dump; give the folder that holds manifest_N.tsv files or "
                "qnn-net-run's Result_N folders",
                path);
    return NULL;
}
