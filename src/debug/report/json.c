// Members keep the names that they have in tools.h.

#include "debug/report/json.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/status.h"
#include "debug/report/files.h"
#include "io/text.h"
#include "os/string.h"

// Each builder gives NULL when memory runs out, which Jansson passes on.

static bool is_utf8(const char *chars) {
    json_t *string = json_string(chars ? chars : "");
    const bool is_valid = string != NULL;
    json_decref(string);
    return is_valid;
}

bool tap_has_fix_file(const tap_report *report) {
    const tap_fix *fix = report->fix;
    for (size_t i = 0; fix && i < fix->override_count; i++) {
        if (!is_utf8(fix->overrides[i].name) || !is_utf8(fix->overrides[i].tensor)) {
            return false;
        }
    }
    return fix != NULL;
}

static json_t *text(const char *chars) {
    return tap_json_text(chars);
}

static json_t *real(double value) {
    return tap_json_real(value);
}

static json_t *whole(size_t value) {
    return value == SIZE_MAX ? json_null() : json_integer((json_int_t)value);
}

typedef struct member {
    const char *key;
    json_t *value;
} member;

// The list ends at an empty member. Its values are consumed.
static json_t *object_of(const member *members) {
    json_t *object = json_object();
    bool has_failed = false;
    for (const member *m = members; m->key; m++) {
        has_failed |= json_object_set_new(object, m->key, m->value) != 0;
    }
    if (has_failed) {
        json_decref(object);
        return NULL;
    }
    return object;
}

typedef json_t *item_builder(const void *item);

static json_t *array_of(const void *items, size_t count, size_t size, item_builder *build) {
    json_t *array = json_array();
    for (size_t i = 0; i < count; i++) {
        if (json_array_append_new(array, build((const char *)items + i * size)) != 0) {
            json_decref(array);
            return NULL;
        }
    }
    return array;
}

#define OBJECT(...) object_of((const member[]){__VA_ARGS__, {0}})
#define ARRAY(items, count, build) array_of((const void *)(items), count, sizeof *(items), build)
#define MEMBER(convert, from, name)                                                                \
    { #name, convert((from)->name) }

static json_t *text_item(const void *item) {
    return text(*(const char *const *)item);
}

static json_t *real_item(const void *item) {
    return real(*(const double *)item);
}

static json_t *count_item(const void *item) {
    return whole(*(const size_t *)item);
}

static json_t *dimension_item(const void *item) {
    return json_integer(*(const int64_t *)item);
}

static json_t *source_item(const void *item) {
    return text((*(const tap_source *const *)item)->name);
}

static json_t *dtype(tap_dtype value) {
    return text(value ? tap_dtype_name(value) : NULL);
}

static json_t *storage(tap_storage s) {
    return OBJECT(MEMBER(dtype, &s, dtype), {"layout", text(tap_layout_name(s.layout))},
                  MEMBER(real, &s, scale), MEMBER(json_integer, &s, zero_point));
}

static json_t *layer_item(const void *item) {
    const tap_layer_error *e = item;
    const tap_layer *layer = &e->layer;
    const size_t rank = e->shape.rank > 0 ? (size_t)e->shape.rank : 0;
    return OBJECT(MEMBER(text, e, tensor), {"node", text(layer->name)}, MEMBER(text, layer, op),
                  MEMBER(text, layer, backend), MEMBER(text, layer, lowering),
                  {"sources", ARRAY(layer->sources, layer->source_count, source_item)},
                  {"shape", ARRAY(e->shape.dims, rank, dimension_item)},
                  MEMBER(storage, e, storage), MEMBER(real, e, accumulated), MEMBER(real, e, own),
                  MEMBER(real, e, expected), MEMBER(real, e, rounded), MEMBER(real, e, own_steps),
                  MEMBER(json_boolean, e, is_anomalous), MEMBER(whole, e, worst_sample),
                  MEMBER(real, e, max_error), MEMBER(real, e, snr_db), MEMBER(real, e, cosine),
                  MEMBER(whole, e, masked), MEMBER(whole, e, mismatched));
}

static json_t *output_item(const void *item) {
    const tap_output_error *output = item;
    const tap_comparison *comparison = &output->comparison;
    return OBJECT(MEMBER(text, output, name), MEMBER(whole, output, worst_sample),
                  MEMBER(json_boolean, comparison, passed), MEMBER(real, comparison, max_error),
                  {"reason", text(comparison->reason.chars)});
}

static json_t *profile(const tap_error_profile *p) {
    return OBJECT(MEMBER(whole, p, extent), MEMBER(whole, p, worst),
                  {"errors", ARRAY(p->errors, p->count, real_item)});
}

static json_t *portrait(const tap_portrait *p) {
    if (!p) {
        return json_null();
    }
    return OBJECT(MEMBER(real, p, low), MEMBER(real, p, high),
                  {"actual_counts", ARRAY(p->actual_counts, TAP_PORTRAIT_BINS, count_item)},
                  {"right_counts", ARRAY(p->right_counts, TAP_PORTRAIT_BINS, count_item)},
                  MEMBER(json_integer, p, channel_axis), {"by_channel", profile(&p->by_channel)},
                  {"by_position", profile(&p->by_position)}, MEMBER(real, p, gain),
                  MEMBER(real, p, shift), MEMBER(real, p, clipped_share),
                  MEMBER(whole, p, not_finite));
}

static json_t *culprit_item(const void *item) {
    const tap_culprit *c = item;
    return OBJECT({"node", text(c->node->name)}, {"op", text(c->node->op)},
                  {"module", text(c->node->module)}, {"kind", text(tap_fault_kind_name(c->kind))},
                  {"with", ARRAY(c->with, c->with_count, source_item)}, MEMBER(text, c, evidence),
                  MEMBER(text, c, tensor), MEMBER(whole, c, sample), MEMBER(real, c, effect),
                  MEMBER(portrait, c, portrait));
}

static json_t *file_in(const char *folder, const char *name) {
    if (!folder) {
        return json_null();
    }
    char *path = tap_format("%s/%s", folder, name);
    if (!path) {
        return NULL;
    }
    json_t *string = text(path);
    free(path);
    return string;
}

static json_t *fix(const tap_fix *f, const char *folder) {
    if (!f) {
        return json_null();
    }
    return OBJECT(MEMBER(json_boolean, f, verified), {"file", file_in(folder, TAP_FIX_FILE)},
                  MEMBER(whole, f, override_count), MEMBER(real, f, error),
                  MEMBER(whole, f, partitions), MEMBER(whole, f, crossing_bytes));
}

static json_t *quantized_tensor_item(const void *item) {
    const tap_quantized_tensor *t = item;
    return OBJECT(MEMBER(text, t, name), {"node", text(t->node ? t->node->name : NULL)},
                  MEMBER(json_boolean, t, is_weight), MEMBER(real, t, snr_db));
}

static json_t *quantization(const tap_quantization_report *q) {
    if (!q) {
        return json_null();
    }
    return OBJECT(MEMBER(text, q, blame), MEMBER(real, q, total_snr_db),
                  MEMBER(real, q, quantized_snr_db), MEMBER(real, q, device_snr_db),
                  MEMBER(real, q, activations_snr_db), MEMBER(real, q, weights_snr_db),
                  MEMBER(real, q, fixed_snr_db),
                  {"tensors", ARRAY(q->tensors, q->tensor_count, quantized_tensor_item)});
}

static json_t *target(const tap_session_info *info) {
    return OBJECT(MEMBER(text, info, backend), MEMBER(text, info, isa), MEMBER(text, info, soc),
                  MEMBER(dtype, info, precision), MEMBER(dtype, info, weights),
                  MEMBER(json_integer, info, threads), MEMBER(json_boolean, info, fuses),
                  MEMBER(whole, info, partitions), MEMBER(whole, info, crossing_bytes));
}

static json_t *sample_item(const void *item) {
    const tap_sample_error *sample = item;
    return OBJECT(MEMBER(whole, sample, index), MEMBER(text, sample, name),
                  MEMBER(real, sample, error));
}

static json_t *mend_item(const void *item) {
    const tap_mend *mend = item;
    return OBJECT({"node", text(mend->node->name)}, {"op", text(mend->node->op)},
                  {"module", text(mend->node->module)}, MEMBER(text, mend, reason));
}

static json_t *overflow(tap_overflow o) {
    return o.layer ? OBJECT({"node", text(o.layer->layer.name)}, MEMBER(text, o.layer, tensor),
                            MEMBER(real, &o, peak))
                   : json_null();
}

static json_t *decoder(const tap_decoder_report *d) {
    if (!d) {
        return json_null();
    }
    return OBJECT(MEMBER(text, d, output), MEMBER(whole, d, token_count),
                  MEMBER(whole, d, same_top_count), MEMBER(real, d, mean_divergence),
                  MEMBER(real, d, largest_divergence), MEMBER(whole, d, first_token),
                  MEMBER(whole, d, first_sample),
                  {"first_layer", text(d->first_layer ? d->first_layer->layer.name : NULL)});
}

static json_t *document_of(const tap_report *r, const char *folder) {
    return OBJECT(
        {"verdict", text(tap_verdict_name(r->verdict))}, MEMBER(text, r, reason),
        MEMBER(text, r, model), MEMBER(text, r, inputs), MEMBER(text, r, arguments),
        MEMBER(whole, r, quantized_bits), {"mends", ARRAY(r->mends, r->mend_count, mend_item)},
        MEMBER(overflow, r, first_overflow), MEMBER(overflow, r, first_harmful_overflow),
        MEMBER(text, r, cure), MEMBER(text, r, on_emulator),
        {"culprits", ARRAY(r->culprits, r->culprit_count, culprit_item)},
        {"fix", fix(r->fix, tap_has_fix_file(r) ? folder : NULL)},
        {"notes", ARRAY(r->notes, r->note_count, text_item)},
        {"reproducer", file_in(r->reproducer_count ? folder : NULL, TAP_REPORT_REPRODUCER)},
        {"page", file_in(folder, TAP_REPORT_PAGE)}, MEMBER(real, r, bound),
        MEMBER(real, r, usual_bound), MEMBER(real, r, error), MEMBER(real, r, rounded_error),
        MEMBER(whole, r, sample_count),
        {"samples", ARRAY(r->samples, r->sample_count, sample_item)},
        MEMBER(whole, r, worst_sample), MEMBER(whole, r, first_bad_sample),
        {"outputs", ARRAY(r->outputs, r->output_count, output_item)},
        {"target", target(&r->target)}, MEMBER(whole, r, target_builds),
        MEMBER(whole, r, search_builds), MEMBER(whole, r, fallback_count),
        MEMBER(json_boolean, r, taps_change_result), MEMBER(json_boolean, r, ran_in_process),
        MEMBER(quantization, r, quantization), MEMBER(decoder, r, decoder),
        {"layers", ARRAY(r->layers, r->layer_count, layer_item)});
}

tap_status tap_report_json(const tap_report *report, const char *folder, char **text) {
    return tap_format_json(document_of(report, folder), text);
}
