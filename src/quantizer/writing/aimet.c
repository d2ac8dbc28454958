#include "quantizer/writing/aimet.h"

#include <math.h>
#include <string.h>

#include "base/numbers.h"
#include "io/text.h"
#include "os/string.h"
#include "tensor/tensor.h"

typedef struct reader {
    tap_arena *arena;
    tap_aimet_entry *entries;
    size_t count;
} reader;

static const char *text_at(const json_t *object, const char *key) {
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

static int64_t whole_at(const json_t *object, const char *key) {
    return (int64_t)fmin(fmax(json_number_value(json_object_get(object, key)), INT32_MIN),
                         INT32_MAX);
}

// Appends a number, or lists of them that may be nested.
static tap_status flatten(reader *r, const json_t *value, double **numbers, size_t *count) {
    if (json_is_number(value)) {
        TAP_APPEND(r->arena, *numbers, *count, json_number_value(value));
        return NULL;
    }
    TAP_REQUIRE(json_array_size(value), "it is missing, or holds something other than numbers");
    for (size_t i = 0; i < json_array_size(value); i++) {
        TAP_TRY(flatten(r, json_array_get(value, i), numbers, count));
    }
    return NULL;
}

static tap_status read_numbers(reader *r, const json_t *object, const char *key, double **numbers,
                               size_t *count) {
    TAP_TRY_IN(flatten(r, json_object_get(object, key), numbers, count), "'%s'", key);
    return NULL;
}

// In the old formats, real = scale * (unsigned code + offset). Weights whose offset is half the
// codes are signed, as HTP wants them.
static tap_status read_offsets(int64_t bits, bool is_weight, tap_aimet_entry *entry) {
    static const tap_dtype types[][2] = {{TAP_UINT4, TAP_INT4},
                                         {TAP_UINT8, TAP_INT8},
                                         {TAP_UINT16, TAP_INT16},
                                         {TAP_INT32, TAP_INT32}};
    size_t width = 0;
    while (width < TAP_COUNT_OF(types) && 4 << width != bits) {
        width++;
    }
    TAP_REQUIRE(width < TAP_COUNT_OF(types), "it has %lld bits; export with 4, 8, 16 or 32",
                (long long)bits);
    const double half = ldexp(1, (int)bits - 1);
    bool is_signed = is_weight;
    for (size_t i = 0; i < entry->zero_point_count; i++) {
        is_signed &= entry->zero_points[i] == -half;
    }
    is_signed |= bits == 32;
    for (size_t i = 0; i < entry->zero_point_count; i++) {
        entry->zero_points[i] = -entry->zero_points[i] - (is_signed ? half : 0);
    }
    entry->dtype = types[width][is_signed];
    return NULL;
}

static tap_status read_version_0(reader *r, const json_t *list, bool is_weight,
                                 tap_aimet_entry *entry) {
    const json_t *first = json_array_get(list, 0);
    TAP_REQUIRE(json_is_object(first), "it is no list of encodings");
    if (tap_equal_ignoring_case(text_at(first, "dtype"), "float")) {
        return NULL;
    }
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *item = json_array_get(list, i);
        TAP_TRY(read_numbers(r, item, "scale", &entry->scales, &entry->count));
        TAP_TRY(read_numbers(r, item, "offset", &entry->zero_points, &entry->zero_point_count));
    }
    return read_offsets(whole_at(first, "bitwidth"), is_weight, entry);
}

static tap_status read_version_1(reader *r, const json_t *item, bool is_weight,
                                 tap_aimet_entry *entry) {
    if (tap_equal_ignoring_case(text_at(item, "dtype"), "float")) {
        return NULL;
    }
    entry->block_size = whole_at(item, "block_size");
    if (strcmp(text_at(item, "enc_type"), "LPBQ") == 0) {
        TAP_REQUIRE(whole_at(item, "compressed_bw") == 4,
                    "its 'compressed_bw' is not 4; export with that");
        entry->dtype = TAP_INT4;
        TAP_TRY(read_numbers(r, item, "scale", &entry->channel_scales, &entry->channel_count));
        return read_numbers(r, item, "per_block_int_scale", &entry->scales, &entry->count);
    }
    TAP_TRY(read_numbers(r, item, "scale", &entry->scales, &entry->count));
    TAP_TRY(read_numbers(r, item, "offset", &entry->zero_points, &entry->zero_point_count));
    return read_offsets(whole_at(item, "bw"), is_weight, entry);
}

static tap_status read_version_2(reader *r, const json_t *item, tap_aimet_entry *entry) {
    static const tap_dtype types[] = {TAP_UINT4,  TAP_INT4,  TAP_UINT8, TAP_INT8,
                                      TAP_UINT16, TAP_INT16, TAP_INT32};
    const char *type = text_at(item, "output_dtype");
    for (size_t i = 0; i < TAP_COUNT_OF(types); i++) {
        entry->dtype = strcmp(type, tap_dtype_name(types[i])) == 0 ? types[i] : entry->dtype;
    }
    if (strstr(type, "float16") || strcmp(type, "float32") == 0) {
        return NULL;
    }
    TAP_REQUIRE(entry->dtype,
                "its 'output_dtype' is '%s'; export with integers of 4, 8, 16 or 32 bits", type);
    entry->has_axis = true;
    entry->axis = json_object_get(item, "axis") ? whole_at(item, "axis") : 1;
    entry->block_size = whole_at(item, "block_size");
    const json_t *scale = json_object_get(item, "y_scale");
    if (json_is_object(scale) || json_object_get(item, "per_block_int_scale")) {
        TAP_TRY(read_numbers(r, scale ? scale : item, scale ? "x_scale" : "per_channel_float_scale",
                             &entry->channel_scales, &entry->channel_count));
        return read_numbers(r, scale ? scale : item, scale ? "x" : "per_block_int_scale",
                            &entry->scales, &entry->count);
    }
    const json_t *zero_point = json_object_get(item, "y_zero_point");
    TAP_TRY(
        zero_point && !json_is_null(zero_point)
            ? read_numbers(r, item, "y_zero_point", &entry->zero_points, &entry->zero_point_count)
            : NULL);
    return read_numbers(r, item, "y_scale", &entry->scales, &entry->count);
}

static tap_status read_entry(reader *r, char version, const char *name, const json_t *item,
                             bool is_weight) {
    tap_aimet_entry entry = {name};
    TAP_REQUIRE(*name, "an encoding has no name");
    TAP_TRY(tap_arena_keep(r->arena, &entry.name));
    TAP_TRY_IN(version == '0'   ? read_version_0(r, item, is_weight, &entry)
               : version == '1' ? read_version_1(r, item, is_weight, &entry)
                                : read_version_2(r, item, &entry),
               "tensor '%s'", name);
    TAP_APPEND(r->arena, r->entries, r->count, entry);
    return NULL;
}

static tap_status read_document(reader *r, json_t *root) {
    static const char *const keys[] = {"activation_encodings", "param_encodings", "encodings"};
    const char *version = text_at(root, "version");
    TAP_REQUIRE(*version >= '0' && *version <= '2' && version[1] == '.',
                "its 'version' is '%s'; export AIMET's format 0.6.1, 1.0.0 or 2.x", version);
    for (size_t k = 0; k < TAP_COUNT_OF(keys); k++) {
        json_t *list = json_object_get(root, keys[k]);
        TAP_REQUIRE(!list || (*version == '0' ? json_is_object(list) : json_is_array(list)),
                    "its '%s' is not in the form of version %s", keys[k], version);
        for (void *at = json_object_iter(list); at; at = json_object_iter_next(list, at)) {
            TAP_TRY(
                read_entry(r, *version, json_object_iter_key(at), json_object_iter_value(at), k));
        }
        for (size_t i = 0; i < json_array_size(list); i++) {
            const json_t *item = json_array_get(list, i);
            TAP_TRY(read_entry(r, *version, text_at(item, "name"), item, k));
        }
    }
    TAP_REQUIRE(r->count, "it names no tensor; give the .encodings file that AIMET exports");
    return NULL;
}

tap_status tap_read_aimet(const char *path, tap_arena *arena, tap_aimet_entry **entries,
                          size_t *count) {
    json_t *root = NULL;
    reader r = {arena};
    TAP_TRY(tap_read_json(path, &root));
    tap_status status = read_document(&r, root);
    json_decref(root);
    *entries = r.entries;
    *count = r.count;
    TAP_TRY_IN(status, "'%s'", path);
    return NULL;
}
