// One run on the host reads each file in every way that its size allows, and keeps the reading that
// is nearest to the host's tensor. That then takes the host's place, so errors do not build up.

#include "debug/dumps/net_run.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

#include "base/numbers.h"
#include "base/path.h"
#include "io/results.h"
#include "ops/quantized/linear.h"
#include "os/file.h"
#include "os/mapping.h"
#include "session/model.h"

typedef struct raw_file {
    const char *path;
    size_t claimants; // the model's tensors that would get its name
    bool is_taken;
} raw_file;

typedef struct reading {
    tap_tensor stored;
    tap_tensor values;
    tap_layout layout; // of the file
    double misfit;     // NaN if there is none
} reading;

typedef struct reader {
    tap_recognition *task;
    bool all_native;
    tap_map files;     // by name
    tap_layout layout; // of the last tensor whose values told
    size_t by_value;
    size_t shared;      // files taken whose name has several claimants
    tap_status refusal; // kept apart from what the target's garbage does to the host
    tap_arena scratch;
} reader;

// `file` becomes NULL if there is none.
static tap_status find_file(reader *r, const char *tensor, bool is_native, raw_file **file) {
    const char *prefix = tap_net_run_prefix(tensor);
    char *name =
        tap_arena_format(&r->scratch, "%s%s%s.raw", prefix, tensor, is_native ? "_native" : "");
    TAP_CHECK_ALLOC(name);
    for (size_t i = 0, length = strlen(name) - strlen(".raw"); i < length; i++) {
        name[i] = (char)(isalnum((unsigned char)name[i]) ? name[i] : '_');
    }
    *file = tap_map_get_name(&r->files, name);
    return NULL;
}

static tap_status count_claimants(reader *r) {
    TAP_EACH_NODE (node, r->task->model->source.graph) {
        for (size_t i = 0; i < 2 * node->output_count; i++) {
            raw_file *file = NULL;
            TAP_TRY(find_file(r, node->outputs[i / 2]->name, i % 2, &file));
            if (file) {
                file->claimants++;
            }
        }
    }
    return NULL;
}

// QNN may hold signed fixed point as unsigned, with the zero point moved to match.
static tap_storage as_unsigned(tap_storage encoding) {
    if (encoding.dtype == TAP_INT8 || encoding.dtype == TAP_INT16) {
        encoding.zero_point -= (int32_t)tap_dtype_lowest(encoding.dtype);
        encoding.dtype = encoding.dtype == TAP_INT8 ? TAP_UINT8 : TAP_UINT16;
    }
    return encoding;
}

// Float32 rounds large integers, so one that rounds as the host's does is taken to be the host's.
static void restore_integers(const tap_tensor *host, reading *read) {
    for (size_t i = 0, count = tap_tensor_count(host); i < count; i++) {
        if ((float)tap_real_at(host, i) == (float)tap_real_at(&read->values, i)) {
            tap_set_int(&read->values, i, tap_int_at(host, i));
        }
    }
    read->stored = read->values;
}

// Gives a tensor that was saved as float32 the type that the NPU held it in, as far as that shows.
static tap_status restore_type(reader *r, const tap_storage *encoding, const tap_tensor *host,
                               reading *read) {
    if (read->stored.storage.dtype != TAP_FLOAT32) {
        return NULL;
    }
    if (!tap_dtype_is_float(read->stored.dtype)) {
        restore_integers(host, read);
    } else if (encoding->scale > 0) {
        tap_tensor encoded = read->values;
        tap_tensor decoded;
        encoded.storage = *encoding;
        TAP_TRY(tap_tensor_allocate(&encoded, &r->scratch));
        TAP_TRY(tap_tensor_copy(&read->values, &encoded));
        TAP_TRY(tap_tensor_clone(&encoded, &r->scratch, &decoded));
        const bool is_lossless = tap_misfit(&decoded, &read->values, &read->values.storage) <= 1;
        read->stored = is_lossless ? encoded : read->stored;
    }
    return tap_undo_widening(&read->stored, &r->scratch);
}

// If both readings are far from the host's tensor, prefers the one in the layout of the preceding
// tensors.
static bool is_better(const reader *r, const reading *next, const reading *best) {
    if (isnan(best->misfit)) {
        return true;
    }
    const bool is_usual = next->layout == r->layout;
    return is_usual ? next->misfit <= 1.5 * best->misfit : 1.5 * next->misfit < best->misfit;
}

static tap_status read_as(reader *r, tap_bytes file, const tap_storage *storage,
                          const tap_storage *encoding, const tap_tensor *host, reading *best) {
    reading next = {tap_tensor_plain(host->dtype, &host->shape)};
    next.stored.storage = *storage;
    next.stored.data = (void *)file.data;
    if (!storage->dtype || !file.size || tap_tensor_bytes(&next.stored) != file.size) {
        return NULL;
    }
    for (tap_layout layout = 0; layout <= TAP_LAYOUT_CHANNELS_LAST; layout++) {
        reading one = next;
        one.layout = one.stored.storage.layout = layout;
        TAP_TRY(tap_foreign_values(&one.stored, &r->scratch, &one.values));
        TAP_TRY(restore_type(r, encoding, host, &one));
        one.misfit = tap_misfit(&one.values, host, &one.stored.storage);
        *best = is_better(r, &one, best) ? one : *best;
    }
    return NULL;
}

static tap_status find_reading(reader *r, tap_bytes file, bool is_native, const tap_node *producer,
                               const tap_tensor *host, reading *best) {
    const tap_storage encoding = tap_encoding_of(producer);
    const tap_storage single = {TAP_FLOAT32};
    if (!is_native) {
        return read_as(r, file, &single, &encoding, host, best);
    }
    const bool is_real = tap_dtype_is_float(host->dtype);
    const bool is_wide = host->dtype == TAP_INT64;
    const tap_storage narrow = {is_real ? TAP_FLOAT16 : is_wide ? TAP_INT32 : host->dtype};
    const tap_storage natives[] = {{host->dtype}, narrow, encoding, as_unsigned(encoding)};
    for (size_t i = 0; i < TAP_COUNT_OF(natives); i++) {
        TAP_TRY(read_as(r, file, &natives[i], &encoding, host, best));
    }
    return NULL;
}

static tap_status take_file(reader *r, raw_file *file, tap_bytes bytes, bool is_native,
                            const tap_value *value, tap_tensor *tensor) {
    tap_tensor host;
    reading best = {.misfit = NAN};
    TAP_TRY(tap_tensor_as_plain(tensor, &r->scratch, &host));
    TAP_TRY_IN(find_reading(r, bytes, is_native, value->producer, &host, &best),
               "'%s' is not float32; if it holds its own type, add --native", file->path);
    // Several tensors may map to one file name, and then only the values tell which one the file
    // holds.
    if (file->claimants > 1 && !(best.misfit <= 1)) {
        return NULL;
    }
    TAP_REQUIRE(!isnan(best.misfit),
                "'%s' has %zu bytes, which is not %s of shape %s; check the inputs, %scopy the "
                "folder again",
                file->path, bytes.size, is_native ? "any native type" : "float32",
                tap_shape_text(&host.shape).chars, is_native ? "or " : "add --native, or ");
    file->is_taken = true;
    r->by_value += best.misfit <= 1;
    r->shared += file->claimants > 1;
    if (best.misfit <= 1 && !tap_layouts_coincide(&host.shape)) {
        r->layout = best.layout;
    }
    TAP_TRY(tap_add_foreign(r->task->taps, value->name, &best.stored));
    return tap_tensor_copy(&best.values, tensor);
}

static tap_status take_tensor(reader *r, const tap_value *value, tap_tensor *tensor) {
    for (int is_marked = 1; is_marked >= 0; is_marked--) {
        const bool is_native = is_marked || r->all_native;
        raw_file *file = NULL;
        TAP_TRY(find_file(r, value->name, is_marked, &file));
        // As float32, a quantised tensor holds the real numbers that it stands for.
        if (!file || file->is_taken || (!is_native && tap_is_quantize(value->producer))) {
            continue;
        }
        tap_bytes bytes;
        TAP_TRY(tap_map_file(file->path, &bytes));
        tap_status status = take_file(r, file, bytes, is_native, value, tensor);
        tap_unmap_file(&bytes);
        if (status || file->is_taken) {
            return status;
        }
    }
    return NULL;
}

static tap_status on_tensor(void *user, const char *name, tap_tensor *tensor) {
    reader *r = user;
    const tap_value *value = tap_map_get_name(&r->task->graph_index->values, name);
    tap_arena_reset(&r->scratch);
    if (value && !r->refusal && tap_tensor_count(tensor)) {
        r->refusal = take_tensor(r, value, tensor);
    }
    return NULL;
}

static tap_status recognize(reader *r, const char *folder) {
    tap_recognition *task = r->task;
    const char **paths = NULL;
    size_t count = 0;
    TAP_TRY(tap_list_folder(folder, "*.raw", task->arena, &paths, &count));
    for (size_t i = 0; i < count; i++) {
        raw_file *file = tap_arena_copy(task->arena, &(raw_file){paths[i]}, sizeof *file);
        TAP_CHECK_ALLOC(file);
        TAP_TRY(tap_map_put_name(&r->files, task->arena, tap_file_name(paths[i]), file));
    }
    TAP_TRY(count_claimants(r));
    TAP_TRY(tap_try_on_host(task->replayer, task->sample, on_tensor, r, NULL));
    const size_t taken = task->taps->count;
    task->account = tap_arena_format(
        task->arena,
        "of qnn-net-run's %zu files, %zu match the model's tensors by name and value (%zu under a "
        "name that several share), %zu by name alone, and %zu not at all",
        count, r->by_value, r->shared, taken - r->by_value, count - taken);
    TAP_CHECK_ALLOC(task->account);
    return NULL;
}

tap_status tap_recognize_net_run(tap_recognition *task, const char *folder, bool all_native) {
    reader r = {task, all_native};
    tap_status status = recognize(&r, folder);
    tap_arena_release(&r.scratch);
    if (status) {
        tap_status_free(r.refusal);
        return status;
    }
    return r.refusal;
}
