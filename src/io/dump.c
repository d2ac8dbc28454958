// Writes the dump format of docs/formats.md.

#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "io/dump_folder.h"
#include "io/folder.h"
#include "os/stdio.h"
#include "os/string.h"
#include "tensor/qnn_types.h"
#include "tensor/tensor.h"

enum { PER_TENSOR_ENCODING = 0, NO_ENCODING = 0x7FFFFFFF };

struct tap_dump {
    tap_folder *folder;
    const char *filter; // NULL for every tensor
    size_t total;       // of tensors
    size_t executions;
    size_t tensors; // in the current execution
    FILE *manifest; // in memory; NULL until the execution's first tensor
    char *text;
    size_t text_size;
};

tap_status tap_dump_create(const char *path, tap_dump **dump) {
    tap_dump *made = calloc(1, sizeof *made);
    TAP_CHECK_ALLOC(made);
    tap_status status = tap_folder_create(path, &made->folder);
    if (status) {
        free(made);
        return status;
    }
    *dump = made;
    return NULL;
}

static void drop_manifest(tap_dump *dump) {
    if (dump->manifest) {
        tap_close_text_stream(dump->manifest);
        free(dump->text);
    }
    dump->manifest = NULL;
    dump->tensors = 0;
}

void tap_dump_free(tap_dump *dump) {
    if (dump) {
        drop_manifest(dump);
        tap_folder_free(dump->folder);
        free(dump);
    }
}

// Escapes, as \xHH, whatever could break a row or a list, start a spreadsheet formula, or be
// trimmed from a cell.
static void write_name(FILE *manifest, const char *name) {
    for (const unsigned char *c = (const unsigned char *)name; *c; c++) {
        const bool is_formula = c == (const unsigned char *)name && strchr("=+-@", *c);
        const bool is_padding = *c == ' ' && (c == (const unsigned char *)name || !c[1]);
        if (*c < ' ' || *c == 0x7F || strchr("\\,\"", *c) || is_formula || is_padding) {
            fprintf(manifest, "\\x%02x", *c);
        } else {
            fputc(*c, manifest);
        }
    }
}

static void write_row(FILE *manifest, size_t index, const char *file, const tap_event *event,
                      const tap_tensor *tensor) {
    const tap_storage *storage = &tensor->storage;
    const tap_shape at_least_one = tap_shape_pad(&tensor->shape, 1);
    const tap_shape stored = tap_shape_stored(&at_least_one, storage->layout);
    fprintf(manifest, "%zu\t", index);
    write_name(manifest, event->name);
    fprintf(manifest, "\t%s\t%u\t%s\t%d\t%.9g\t%d\t%s\t", file, tap_qnn_data_type(storage),
            tap_shape_text(&stored).chars, storage->scale != 0 ? PER_TENSOR_ENCODING : NO_ENCODING,
            storage->scale, -storage->zero_point, tap_layout_name(storage->layout));
    for (size_t i = 0; i < event->layer.source_count; i++) {
        fputs(i ? "," : "", manifest);
        write_name(manifest, event->layer.sources[i]->name);
    }
    fprintf(manifest, "\t%s\t%s\t%s\t%s\t%d\t%s\n", event->layer.backend, event->layer.op,
            tap_dtype_name(tensor->dtype), tap_shape_text(&tensor->shape).chars, event->is_helper,
            event->layer.lowering ? event->layer.lowering : "");
}

static tap_status write_tensor(tap_dump *dump, const tap_event *event, tap_arena *scratch) {
    if (!dump->manifest) {
        dump->manifest = tap_open_text_stream(&dump->text, &dump->text_size);
        TAP_CHECK_ALLOC(dump->manifest);
        fputs("index\tname\tfile\tdata_type\tdimensions\tquant_encoding\tscale\toffset\t"
              "layout\tsource_nodes\tbackend\top\tonnx_type\tonnx_shape\thelper\tlowering\n",
              dump->manifest);
    }
    tap_tensor tensor;
    TAP_TRY(tap_tensor_as_dense(event->tensor, scratch, &tensor));
    const char *file =
        tap_arena_format(scratch, "execution_%06zu_tensor_%04zu_%s.raw", dump->executions,
                         dump->tensors, tap_file_stem(event->name).chars);
    TAP_CHECK_ALLOC(file);
    TAP_TRY(tap_folder_write(dump->folder, file, tensor.data, tap_tensor_bytes(&tensor)));
    write_row(dump->manifest, dump->tensors++, file, event, &tensor);
    dump->total++;
    return NULL;
}

static tap_status on_tensor(void *user, const tap_event *event) {
    tap_arena scratch = {0};
    tap_status status = write_tensor(user, event, &scratch);
    tap_arena_release(&scratch);
    return status;
}

static bool wants(void *user, const char *name) {
    const tap_dump *dump = user;
    return !dump->filter || tap_matches_pattern(dump->filter, name);
}

void tap_dump_set_filter(tap_dump *dump, const char *pattern) {
    dump->filter = pattern;
}

void tap_dump_spare(tap_dump *dump, const tap_samples *samples) {
    tap_folder_spare(dump->folder, samples);
}

size_t tap_dump_tensor_count(const tap_dump *dump) {
    return dump->total;
}

tap_observer tap_dump_observer(tap_dump *dump) {
    return (tap_observer){.user = dump, .on_tensor = on_tensor, .wants = wants};
}

tap_status tap_dump_end_run(tap_dump *dump) {
    char name[64];
    snprintf(name, sizeof name, "manifest_%06zu.tsv", dump->executions++);
    if (!dump->manifest) {
        return NULL;
    }
    TAP_CHECK_ALLOC(tap_flush_text_stream(dump->manifest));
    tap_status status = tap_folder_write(dump->folder, name, dump->text, dump->text_size);
    drop_manifest(dump);
    return status;
}

// A compiled file ends with its checksum's key and value.
static bool ends_as_compiled(tap_bytes model) {
    enum { TAIL = 64 };
    static const char key[] = "tensortap.checksum";
    return model.size >= TAIL &&
           tap_contains_bytes(model.data + model.size - TAIL, TAIL, key, sizeof key - 1);
}

static tap_status write_description(tap_dump *dump, const char *model_path,
                                    const tap_session_info *info) {
    tap_bytes model;
    TAP_TRY(tap_map_file(model_path, &model));
    const tap_text hash = tap_model_hash(model);
    const bool is_compiled = ends_as_compiled(model);
    const json_int_t model_bytes = (json_int_t)model.size;
    tap_unmap_file(&model);
    json_t *root = json_pack(
        "{s:s, s:i, s:s, s:s, s:I, s:b, s:s?, s:I, s:{s:s, s:s, s:s?, s:s?, s:s, s:i, s:b}}",
        "format", "tensortap-dump", "format_version", TAP_DUMP_VERSION, "tensortap_version",
        tap_version(), "model_hash", hash.chars, "model_bytes", model_bytes, "compiled",
        is_compiled, "filter", dump->filter, "executions", (json_int_t)dump->executions, "target",
        "backend", info->backend, "precision", tap_dtype_name(info->precision), "weights",
        info->weights ? tap_dtype_name(info->weights) : NULL, "soc", info->soc, "isa", info->isa,
        "threads", info->threads, "fusion", info->fuses);
    char *text = json_dumps(root, JSON_INDENT(2));
    json_decref(root);
    TAP_CHECK_ALLOC(text);
    tap_status status = tap_folder_write(dump->folder, "dump.json", text, strlen(text));
    free(text);
    return status;
}

tap_status tap_dump_commit(tap_dump *dump, const char *model_path, const tap_session_info *info) {
    TAP_TRY(write_description(dump, model_path, info));
    // What describes files goes before they do, so an interruption leaves nothing that looks whole.
    TAP_TRY(tap_folder_supersede(dump->folder, NULL, "dump.json"));
    TAP_TRY(tap_folder_supersede(dump->folder, NULL, "manifest_[0-9]*.tsv"));
    TAP_TRY(tap_folder_supersede(dump->folder, NULL, "execution_[0-9]*_tensor_[0-9]*.raw"));
    return tap_folder_commit(dump->folder);
}
