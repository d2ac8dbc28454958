#include "debug/dumps/numbered.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "debug/dumps/alignment.h"
#include "io/manifest.h"
#include "session/model.h"

typedef struct matcher {
    tap_recognition *task;
    const tap_onnx_model *source;
    tap_map rows; // by the names of the model's tensors
    const tap_row *misfit;
    tap_arena scratch;
} matcher;

// "tN" is tensor N. At the graph's edge "tN_cast" or "tN_dequant" is that tensor as the NPU has it.
static const tap_numbered_tensor *numbered_by(const matcher *m, const char *name,
                                              bool *is_numbered) {
    char *suffix = NULL;
    const size_t number =
        *name == 't' && isdigit((unsigned char)name[1]) ? strtoull(name + 1, &suffix, 10) : 0;
    *is_numbered =
        suffix && (!*suffix || strcmp(suffix, "_cast") == 0 || strcmp(suffix, "_dequant") == 0);
    const bool exists =
        *is_numbered && number < m->source->numbered_count && m->source->numbered[number].name;
    return exists ? &m->source->numbered[number] : NULL;
}

static tap_status list_rows(matcher *m, const tap_manifest *manifest) {
    for (tap_row *row = manifest->rows; row < manifest->rows + manifest->count; row++) {
        bool is_numbered = false;
        const tap_numbered_tensor *tensor = numbered_by(m, row->name, &is_numbered);
        m->misfit = is_numbered && !tensor ? row : m->misfit;
        if (tensor && (strchr(row->name, '_') || !tap_map_get_name(&m->rows, tensor->name))) {
            TAP_TRY(tap_map_put_name(&m->rows, m->task->arena, tensor->name, row));
        }
    }
    return NULL;
}

// The dump's tensor takes the host's place, so that later shapes are those that the target had.
static tap_status on_tensor(void *user, const char *name, tap_tensor *tensor) {
    matcher *m = user;
    const tap_graph_index *graph_index = m->task->graph_index;
    tap_row *row = tap_map_get_name(&m->rows, name);
    if (!row || !tap_map_get_name(&graph_index->values, name) ||
        tap_map_get_name(&graph_index->fixed, name)) {
        return NULL;
    }
    bool unused = false;
    const bool is_packed = numbered_by(m, row->name, &unused)->is_packed && tensor->shape.rank > 2;
    const tap_layout layout = is_packed ? TAP_LAYOUT_CHANNELS_LAST : TAP_LAYOUT_ONNX;
    const tap_reference_tensor own = {.dtype = tensor->dtype, tensor->shape};
    if (!tap_pairing_fits(&row->tensor, &own, layout)) {
        m->misfit = row;
        return NULL;
    }
    tap_arena_reset(&m->scratch);
    TAP_TRY(tap_load_row(row, &m->scratch));
    TAP_TRY(tap_undo_widening(&row->tensor, &m->scratch));
    const tap_tensor stored = tap_paired_tensor(&(tap_dump_tensor){row->tensor}, &own, layout);
    TAP_TRY(tap_add_foreign(m->task->taps, name, &stored));
    tap_tensor values;
    TAP_TRY(tap_foreign_values(&stored, &m->scratch, &values));
    return tap_tensor_copy(&values, tensor);
}

tap_status tap_recognize_numbered(tap_recognition *task, const char *manifest_path) {
    matcher m = {task, &task->model->source};
    tap_manifest manifest;
    TAP_TRY(tap_read_manifest(manifest_path, task->arena, &manifest));
    TAP_TRY(list_rows(&m, &manifest));
    tap_status status = tap_replayer_run(task->replayer, task->sample, on_tensor, &m, NULL);
    tap_arena_release(&m.scratch);
    TAP_TRY(status);
    TAP_REQUIRE(
        !m.misfit,
        "'%s' lists '%s' of shape %s, which this model with these inputs does not have; give "
        "the very .mnn file that was run or compiled, and its inputs",
        manifest_path, m.misfit->name, tap_shape_text(&m.misfit->tensor.shape).chars);
    task->account = tap_arena_format(
        task->arena,
        "of MNN's %zu tensors, %zu are results of the model's ops, matched by their numbers",
        manifest.count, task->taps->count);
    TAP_CHECK_ALLOC(task->account);
    return NULL;
}
